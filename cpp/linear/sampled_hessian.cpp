#include "linear/sampled_hessian.hpp"

#include <algorithm>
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

/// For several outputs, a row's W is replaced by links from its heaviest output to the others,
/// which is exact if only two have weight. `weights` becomes theirs; returns each row's hub.
std::vector<Index> link_outputs(Vector& weights, size_t outputs, size_t rows) {
  std::vector<Index> hubs(rows);
  for (size_t i = 0; i < rows && outputs > 1; ++i) {
    size_t hub = scramble(i + 1) % outputs;  // spreads the ties
    double total = 1e-300;
    for (size_t o = 0; o < outputs; ++o) {
      total += weights[o * rows + i];
      if (weights[o * rows + i] > weights[hub * rows + i]) hub = o;
    }
    for (size_t o = 0; o < outputs; ++o) weights[o * rows + i] *= 1 - weights[o * rows + i] / total;
    weights[hub * rows + i] = 0;
    hubs[i] = static_cast<Index>(hub);
  }
  return hubs;
}

/// Draws about `count` terms in proportion to their leverage. Returns whether that is all of them.
bool draw_terms(const Hessian& hessian, size_t count, std::uint64_t seed, TermsByPair& terms,
                ThreadPool& pool) {
  const size_t rows = hessian.design().rows();
  Vector weights(hessian.weights().begin(), hessian.weights().end());
  const std::vector<Index> hubs = link_outputs(weights, hessian.outputs(), rows);
  const auto add = [&](size_t e, double weight) {
    const size_t hub = hubs[e % rows];
    Terms& pair = terms[{std::max(e / rows, hub), std::min(e / rows, hub)}];
    pair.rows.push_back(static_cast<Index>(e % rows));
    pair.weights.push_back(weight);
  };
  const auto positive = std::ranges::count_if(weights, [](double weight) { return weight > 0; });
  if (static_cast<size_t>(positive) <= count) {
    for (size_t e = 0; e < weights.size(); ++e) {
      if (weights[e] > 0) add(e, weights[e]);
    }
    return true;
  }
  const Vector leverages = hessian.design().leverages(pool);
  for (size_t first = 0; first < weights.size(); first += rows) {
    for (size_t i = 0; i < rows; ++i) weights[first + i] *= leverages[i];
  }
  const double spacing = sum(weights) / real(count);
  for (const Index e : draw_by_weight(weights, count, seed))
    add(e, std::max(weights[e], spacing) / leverages[e % rows]);
  return false;
}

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
  TermsByPair terms;
  const bool complete = draw_terms(hessian, count, seed, terms, pool);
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
