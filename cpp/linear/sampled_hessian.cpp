#include "linear/sampled_hessian.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "kernel/pivoted_cholesky.hpp"
#include "linear/gram.hpp"

namespace fastklr {
namespace {

/// The terms w · (eₐ - e_b)(eₐ - e_b)ᵀ ⊗ xxᵀ of the Hessian that join two outputs.
struct Terms {
  std::vector<Index> rows;
  Vector weights;
};

using TermsByPair = std::map<std::pair<size_t, size_t>, Terms>;

/// Draws terms in proportion to their weight and their row's leverage.
///
/// For several outputs, a row's W is the sum over pairs with the weights wₐw_b / Σw. An entry is
/// drawn by its diagonal, which is the sum over its pairs, and then its partners.
class TermSampler {
 public:
  explicit TermSampler(const Hessian& hessian)
      : hessian_(hessian),
        rows_(hessian.design().rows()),
        outputs_(hessian.outputs()),
        totals_(rows_, 1e-300) {
    Vector counts(rows_);
    for (size_t o = 0; o < outputs_; ++o) {
      for (size_t i = 0; i < rows_; ++i) {
        totals_[i] += weight(o, i);
        counts[i] += weight(o, i) > 0 ? 1 : 0;
      }
    }
    size_ = outputs_ == 1 ? sum(counts) : (dot(counts, counts) - sum(counts)) / 2;
  }

  double size() const { return size_; }

  TermsByPair all() && {
    for (size_t i = 0; i < rows_; ++i) {
      if (outputs_ == 1) add(i, 0, 0, weight(0, i));
      for (size_t a = 0; a < outputs_; ++a) {
        for (size_t b = 0; b < a && weight(a, i) > 0; ++b)
          add(i, a, b, weight(a, i) / totals_[i] * weight(b, i));
      }
    }
    return std::move(terms_);
  }

  TermsByPair draw(size_t count, std::uint64_t seed, ThreadPool& pool) && {
    const Vector leverages = hessian_.design().leverages(pool);
    Vector merits(rows_ * outputs_);
    for (size_t o = 0; o < outputs_; ++o) {
      for (size_t i = 0; i < rows_; ++i) {
        const double others = outputs_ == 1 ? 1 : 1 - weight(o, i) / totals_[i];
        merits[o * rows_ + i] = weight(o, i) * others * leverages[i];
      }
    }
    const double spacing = sum(merits) / real(count);
    for (size_t o = 0; o < outputs_; ++o) {
      const Values part = Values(merits).subspan(o * rows_, rows_);
      const auto share = static_cast<size_t>(std::ceil(sum(part) / (spacing + 1e-300)));
      const double own_spacing = sum(part) / real(share);
      for (const Index i : draw_by_weight(part, share, seed * outputs_ + o)) {
        const double total = std::max(part[i], own_spacing) / leverages[i];
        if (outputs_ == 1) {
          add(i, 0, 0, total);
        } else {
          add_partners(i, o, total / 2, std::ceil(part[i] / own_spacing),
                       scramble(seed) + o * rows_ + i);
        }
      }
    }
    return std::move(terms_);
  }

 private:
  double weight(size_t output, size_t row) const {
    return hessian_.weights()[output * rows_ + row];
  }

  void add(size_t row, size_t a, size_t b, double value) {
    if (!(value > 0)) return;
    Terms& pair = terms_[{std::max(a, b), std::min(a, b)}];
    pair.rows.push_back(static_cast<Index>(row));
    pair.weights.push_back(value);
  }

  /// Shares `total` among the partners that `draws` evenly spaced draws meet.
  void add_partners(size_t row, size_t a, double total, double draws, std::uint64_t seed) {
    const double others =
        sum_terms(outputs_, [&](size_t b) { return b == a ? 0 : weight(b, row); });
    double position = static_cast<double>(scramble(seed) >> 11U) * 0x1p-53;
    for (size_t b = 0; b < outputs_; ++b) {
      if (b == a) continue;
      const double before = std::floor(position);
      position += draws * (weight(b, row) / others);
      add(row, a, b, total * (std::floor(position) - before) / draws);
    }
  }

  const Hessian& hessian_;
  size_t rows_;
  size_t outputs_;
  Vector totals_;
  double size_;
  TermsByPair terms_;
};

/// out(row + i, column + j) += sign · gram(i, j), below the diagonal of `out`.
void add_block(const DenseMatrix<double>& gram, size_t width, double sign, size_t row,
               size_t column, DenseMatrix<double>& out) {
  for (size_t i = 0; i < width; ++i) {
    add_scaled(sign, {gram[i], i + 1}, {out[row + i] + column, i + 1});
    for (size_t j = 0; j < i && row != column; ++j) out[row + j][column + i] += sign * gram[i][j];
  }
}

}  // namespace

bool add_sampled_hessian(const Hessian& hessian, Indices features, size_t count, std::uint64_t seed,
                         std::span<DenseMatrix<double>> matrices, ThreadPool& pool) {
  const Design& design = hessian.design();
  const size_t width = features.size() + (design.has_intercept() ? 1 : 0);
  const bool coupled = matrices.size() < hessian.outputs();
  TermSampler sampler(hessian);
  const bool complete = sampler.size() <= real(count);
  const TermsByPair terms =
      complete ? std::move(sampler).all() : std::move(sampler).draw(count, seed, pool);
  for (const auto& [pair, part] : terms) {
    const auto [a, b] = pair;
    const DenseMatrix<double> gram =
        weighted_gram(design.select(part.rows), part.weights, features, pool);
    const auto add_own = [&](size_t o) {
      const size_t offset = coupled ? o * width : 0;
      add_block(gram, width, 1, offset, offset, matrices[coupled ? 0 : o]);
    };
    add_own(a);
    if (a != b) add_own(b);
    if (coupled) add_block(gram, width, -1, a * width, b * width, matrices[0]);
  }
  return complete;
}

}  // namespace fastklr
