#include "newton/curvature.hpp"

#include <algorithm>
#include <utility>

#include "linalg/dense.hpp"

namespace fastklr {
namespace {

constexpr size_t kChunk = 512;

}  // namespace

Entries Entries::all(size_t outputs, size_t row_count) {
  Entries entries{row_count, {0}, std::vector<Index>(outputs * row_count)};
  for (size_t o = 0; o < outputs; ++o) {
    entries.starts.push_back((o + 1) * row_count);
    const std::span rows = entries.part(std::span(entries.rows), o);
    std::iota(rows.begin(), rows.end(), Index{0});
  }
  return entries;
}

Vector Entries::pick(Values full) const {
  Vector values(size());
  for (size_t o = 0; o < outputs(); ++o) {
    for (size_t e = starts[o]; e < starts[o + 1]; ++e) values[e] = full[o * row_count + rows[e]];
  }
  return values;
}

void Entries::add_to(Values values, std::span<double> full) const {
  for (size_t o = 0; o < outputs(); ++o) {
    for (size_t e = starts[o]; e < starts[o + 1]; ++e) full[o * row_count + rows[e]] += values[e];
  }
}

Curvature::Curvature(const Entries& entries, Vector weights, bool intercept, ThreadPool& pool)
    : entries_(&entries), pool_(&pool), weights_(std::move(weights)), intercept_(intercept) {
  for (size_t chunk = 0; chunk <= ceil_div(entries.row_count, kChunk); ++chunk) {
    for (size_t o = 0; o < entries.outputs(); ++o) {
      const Indices rows = entries.rows_of(o);
      const auto first = std::ranges::lower_bound(rows, chunk * kChunk) - rows.begin();
      chunk_starts_.push_back(entries.starts[o] + static_cast<size_t>(first));
    }
  }
  if (entries.outputs() > 1) {
    inverse_totals_.resize(entries.row_count);
    for (size_t e = 0; e < entries.size(); ++e) inverse_totals_[entries.rows[e]] += weights_[e];
    for (double& total : inverse_totals_) total = total > 0 ? 1 / total : 0;
  }
  if (intercept) factor_intercepts();
}

/// Σ wₐ·w_b / Σw over the rows, at a · outputs + b for b < a.
Vector Curvature::link_totals() const {
  constexpr size_t kBand = 8;  // outputs in a task
  const size_t outputs = entries_->outputs();
  Vector links(outputs * outputs);
  DenseMatrix<double> weights(outputs, kChunk);
  DenseMatrix<double> shares(outputs, kChunk);
  for (size_t chunk = 0; chunk < chunk_count(); ++chunk) {
    const size_t* starts = &chunk_starts_[chunk * outputs];
    const size_t width = simd::padded(std::min(kChunk, entries_->row_count - chunk * kChunk));
    for (size_t o = 0; o < outputs; ++o) {
      std::fill_n(weights[o], width, 0);
      std::fill_n(shares[o], width, 0);
      for (size_t e = starts[o]; e < starts[outputs + o]; ++e) {
        const Index row = entries_->rows[e];
        weights[o][row % kChunk] = weights_[e];
        shares[o][row % kChunk] = weights_[e] * inverse_totals_[row];
      }
    }
    pool_->run_ranges(outputs, kBand, 0.02 * real(outputs * width), [&](size_t begin, size_t end) {
      simd::routines<double>().add_row_dots(weights.view(0, 0, end - 1, width),
                                            shares.view(begin, 0, end - begin, width),
                                            &links[begin * outputs], outputs);
    });
  }
  return links;
}

// For several outputs 1ᵀW1 is a graph Laplacian. Adding 11ᵀ picks the solution that sums to 0,
// and a trace of ridge covers classes that no entry links.
void Curvature::factor_intercepts() {
  const size_t outputs = entries_->outputs();
  if (outputs == 1) {
    intercept_factor_.append({sum(weights_) + 1e-300}, 0);
    return;
  }
  std::vector<Vector> columns(outputs);
  Vector degrees(outputs);
  const Vector links = link_totals();
  for (size_t a = 0; a < outputs; ++a) {
    for (size_t b = 0; b < a; ++b) {
      const double link = links[a * outputs + b];
      columns[a].push_back(-link);
      degrees[a] += link;
      degrees[b] += link;
    }
  }
  const double shift = sum(degrees) / square(real(outputs)) + 1e-280;
  for (size_t a = 0; a < outputs; ++a) {
    columns[a].push_back(degrees[a] + 1e-12 * real(outputs) * (degrees[a] + shift));
    for (double& value : columns[a]) value += shift;
    intercept_factor_.append(std::move(columns[a]), 0);
  }
}

Vector Curvature::diagonal() const {
  Vector diagonal = weights_;
  for (size_t e = 0; e < diagonal.size() && entries_->outputs() > 1; ++e) {
    diagonal[e] *= std::max(1 - weights_[e] * inverse_totals_[entries_->rows[e]], 0.0);
  }
  return diagonal;
}

template <class Sink>
void Curvature::for_each_product(Values scores, Values constants, const Sink& sink) const {
  const size_t outputs = entries_->outputs();
  const Index* rows = entries_->rows.data();
  const double* weights = weights_.data();
  pool_->run(chunk_count(), real(scores.size()), [&](size_t chunk) {
    const size_t* starts = &chunk_starts_[chunk * outputs];
    const size_t first = chunk * kChunk;
    double means[kChunk] = {};
    for (size_t o = 0; o < outputs && outputs > 1; ++o) {
      const double constant = constants[o];
      for (size_t e = starts[o]; e < starts[outputs + o]; ++e)
        means[rows[e] - first] += weights[e] * (scores[e] - constant);
    }
    for (size_t i = first; i < std::min(first + kChunk, inverse_totals_.size()); ++i)
      means[i - first] *= inverse_totals_[i];
    for (size_t o = 0; o < outputs; ++o) {
      const double constant = constants[o];
      const size_t size = starts[outputs + o] - starts[o];
      double products[kChunk];
      for (size_t i = 0, e = starts[o]; i < size; ++i, ++e) {
        products[i] = weights[e] * (scores[e] - constant - means[rows[e] - first]);
      }
      sink(chunk * outputs + o, starts[o], Values(products, size));
    }
  });
}

Vector Curvature::apply(Values scores, Values constants) const {
  Vector out(scores.size());
  for_each_product(scores, constants, [&](size_t /*piece*/, size_t first, Values products) {
    std::ranges::copy(products, out.data() + first);
  });
  return out;
}

Vector Curvature::intercepts_of(Values scores) const {
  Vector totals(entries_->outputs());
  if (!intercept_) return totals;
  Vector pieces(chunk_count() * totals.size());
  for_each_product(scores, totals, [&](size_t piece, size_t /*first*/, Values products) {
    pieces[piece] = sum(products);
  });
  for (size_t first = 0; first < pieces.size(); first += totals.size())
    add_scaled(1, Values(pieces).subspan(first, totals.size()), totals);
  return solve_intercepts(std::move(totals));
}

Vector Curvature::solve_intercepts(Vector totals) const {
  if (!intercept_) return Vector(totals.size());
  intercept_factor_.solve(totals);
  return totals;
}

Vector Curvature::totals(Values values) const {
  Vector totals(entries_->outputs());
  for (size_t o = 0; o < totals.size(); ++o) totals[o] = sum(entries_->part(values, o));
  return totals;
}

}  // namespace fastklr
