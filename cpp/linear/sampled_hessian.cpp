#include "linear/sampled_hessian.hpp"

#include <algorithm>
#include <cmath>

#include "kernel/pivoted_cholesky.hpp"
#include "linear/gram.hpp"

namespace fastklr {
namespace {

/// weight · (eₐ - e_b)(eₐ - e_b)ᵀ ⊗ xxᵀ with a > b; for one output, weight · xxᵀ.
struct Term {
  Index a;
  Index b;
  Index row;
  double weight;
};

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

  std::vector<Term> all() const {
    std::vector<Term> terms;
    for (Index i = 0; i < rows_; ++i) {
      if (outputs_ == 1 && weight(0, i) > 0) terms.push_back({0, 0, i, weight(0, i)});
      for (Index a = 1; a < outputs_; ++a) {
        for (Index b = 0; b < a && weight(a, i) > 0; ++b) {
          if (weight(b, i) > 0)
            terms.push_back({a, b, i, weight(a, i) / totals_[i] * weight(b, i)});
        }
      }
    }
    return terms;
  }

  std::vector<Term> draw(size_t count, std::uint64_t seed, ThreadPool& pool) const {
    const Vector leverages = hessian_.design().leverages(pool);
    std::vector<Vector> merits(outputs_);
    Vector sums(outputs_);
    pool.run(outputs_, 2 * real(outputs_ * rows_), [&](size_t o) {
      merits[o] = leverages;
      for (size_t i = 0; i < rows_; ++i) merits[o][i] *= weight(o, i);
      for (size_t i = 0; i < rows_ && outputs_ > 1; ++i)
        merits[o][i] *= 1 - weight(o, i) / totals_[i];
      sums[o] = sum(merits[o]);
    });
    std::vector<std::vector<Term>> parts(outputs_);
    pool.run(outputs_, real(outputs_) * real(2 * rows_ + 5 * count), [&](size_t o) {
      const auto share =
          static_cast<size_t>(std::ceil(real(count) * sums[o] / (sum(sums) + 1e-300)));
      const double spacing = sums[o] / real(share);
      for (const Index i : draw_by_weight(merits[o], share, seed * outputs_ + o)) {
        const Term entry{static_cast<Index>(o), 0, i,
                         std::max(merits[o][i], spacing) / leverages[i]};
        if (outputs_ == 1) {
          parts[o].push_back(entry);
        } else {
          add_partners(entry, std::ceil(merits[o][i] / spacing), scramble(seed) + o * rows_ + i,
                       parts[o]);
        }
      }
    });
    for (size_t o = 1; o < outputs_; ++o)
      parts[0].insert(parts[0].end(), parts[o].begin(), parts[o].end());
    return std::move(parts[0]);
  }

 private:
  double weight(size_t output, size_t row) const {
    return hessian_.weights()[output * rows_ + row];
  }

  /// Shares an entry's weight among the partners that `draws` evenly spaced draws meet. A pair can
  /// be drawn from either side, so each gives half.
  void add_partners(const Term& entry, double draws, std::uint64_t seed,
                    std::vector<Term>& terms) const {
    const Index a = entry.a;
    const Index row = entry.row;
    double others = 0;
    for (size_t b = 0; b < outputs_; ++b) others += b == a ? 0 : weight(b, row);
    const double spacing = others / draws;
    double distance = spacing * uniform(seed);
    for (Index b = 0; b < outputs_ && spacing > 0; ++b) {
      distance -= b == a ? 0 : weight(b, row);
      if (distance >= 0) continue;
      const double hits = std::ceil(-distance / spacing);
      distance += hits * spacing;
      terms.push_back({std::max(a, b), std::min(a, b), row, entry.weight * hits / (2 * draws)});
    }
  }

  const Hessian& hessian_;
  size_t rows_;
  size_t outputs_;
  Vector totals_;
  double size_;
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
  const TermSampler sampler(hessian);
  const bool complete = sampler.size() <= real(count);
  std::vector<Term> terms = complete ? sampler.all() : sampler.draw(count, seed, pool);
  const auto pair_of = [](const Term& term) { return (std::uint64_t{term.a} << 32U) + term.b; };
  if (hessian.outputs() > 1) std::ranges::stable_sort(terms, {}, pair_of);
  for (size_t first = 0, end = 0; first < terms.size(); first = end) {
    std::vector<Index> rows;
    Vector weights;
    for (; end < terms.size() && pair_of(terms[end]) == pair_of(terms[first]); ++end) {
      rows.push_back(terms[end].row);
      weights.push_back(terms[end].weight);
    }
    const size_t a = terms[first].a;
    const size_t b = terms[first].b;
    const DenseMatrix<double> gram = weighted_gram(design.select(rows), weights, features, pool);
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
