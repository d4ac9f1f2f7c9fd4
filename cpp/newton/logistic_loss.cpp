#include "newton/logistic_loss.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "simd/dispatch.hpp"

namespace fastklr {
namespace {

constexpr size_t kChunk = 256;

/// The softmax of a chunk of rows.
struct Chunk {
  double& at(size_t c, size_t i) { return probabilities[c * kChunk + i]; }

  size_t first;
  size_t size;
  Vector probabilities;
  double others[kChunk];  ///< 1 - the label's probability, without cancellation
};

/// Replaces the chunk's scores by probabilities, and returns its loss.
double apply_softmax(Chunk& chunk, size_t classes, Indices labels, Values costs) {
  double tops[kChunk];
  double shortfalls[kChunk];
  std::copy_n(&chunk.at(0, 0), kChunk, tops);
  for (size_t c = 1; c < classes; ++c) {
    for (size_t i = 0; i < kChunk; ++i) tops[i] = std::max(tops[i], chunk.at(c, i));
  }
  for (size_t i = 0; i < chunk.size; ++i) shortfalls[i] = tops[i] - chunk.at(labels[i], i);
  for (size_t c = 0; c < classes; ++c) {
    for (size_t i = 0; i < kChunk; ++i)
      chunk.at(c, i) = (chunk.at(c, i) - tops[i]) * std::numbers::log2e;
  }
  const Vector zeros(std::max(classes, kChunk));
  simd::routines<double>().exponential({&chunk.at(0, 0), kChunk, classes, chunk.size},
                                       {zeros.data(), zeros.data()});

  double own[kChunk];
  for (size_t i = 0; i < chunk.size; ++i) own[i] = std::exchange(chunk.at(labels[i], i), 0);
  std::fill_n(chunk.others, kChunk, 0);
  for (size_t c = 0; c < classes; ++c) {
    for (size_t i = 0; i < chunk.size; ++i) chunk.others[i] += chunk.at(c, i);
  }
  double logs[kChunk] = {};  // of the totals; less 1 at first, to keep the digits of a tiny loss
  double scales[kChunk];
  for (size_t i = 0; i < chunk.size; ++i) {
    logs[i] = (own[i] - 1) + chunk.others[i];
    scales[i] = 1 / (own[i] + chunk.others[i]);
    chunk.others[i] *= scales[i];
  }
  for (size_t i = 0; i < chunk.size; ++i) chunk.at(labels[i], i) = own[i];
  simd::routines<double>().log1p({logs, kChunk, 1, chunk.size});
  const double loss =
      sum_terms(chunk.size, [&](size_t i) { return costs[i] * (shortfalls[i] + logs[i]); });
  for (size_t c = 0; c < classes; ++c) {
    for (size_t i = 0; i < chunk.size; ++i) chunk.at(c, i) *= scales[i];
  }
  return loss;
}

}  // namespace

std::unique_ptr<KernelLoss> LogisticLoss::subset(Indices rows, Vector costs) const {
  return std::make_unique<LogisticLoss>(gather(labels_, rows), std::move(costs), classes_);
}

template <class Visit>
LinePoint LogisticLoss::sum_over_chunks(Values scores, Values direction, double step,
                                        const Visit& visit, ThreadPool& pool) const {
  return sum_over_rows(
      rows(), kChunk, 15 + 3 * real(classes_), pool, [&](size_t begin, size_t end) {
        Chunk chunk{begin, end - begin, Vector(classes_ * kChunk), {}};
        for (size_t o = 0; o < outputs(); ++o) {
          const std::span target(&chunk.at(classes_ - outputs() + o, 0), chunk.size);
          std::copy_n(&scores[o * rows() + begin], chunk.size, target.begin());
          if (step != 0)
            add_scaled(step, direction.subspan(o * rows() + begin, chunk.size), target);
        }
        LinePoint part;
        part.value =
            apply_softmax(chunk, classes_, labels().subspan(begin), costs().subspan(begin));
        visit(chunk, part);
        return part;
      });
}

LossState LogisticLoss::evaluate(Values scores, ThreadPool& pool) const {
  LossState state{0, Vector(classes_ * rows()), Vector(outputs() * rows())};
  const auto store = [&](Chunk& chunk, LinePoint& /*part*/) {
    for (size_t c = 0; c < classes_; ++c) {
      std::copy_n(&chunk.at(c, 0), chunk.size, &state.probabilities[c * rows() + chunk.first]);
    }
    for (size_t i = 0; i < chunk.size; ++i)
      chunk.at(labels_[chunk.first + i], i) = -chunk.others[i];
    for (size_t o = 0; o < outputs(); ++o) {
      for (size_t i = 0; i < chunk.size; ++i) {
        state.gradient[o * rows() + chunk.first + i] =
            costs_[chunk.first + i] * chunk.at(classes_ - outputs() + o, i);
      }
    }
  };
  state.value = sum_over_chunks(scores, {}, 0, store, pool).value;
  return state;
}

// With v = direction - direction[label], a row's slope and curvature are v's mean and variance.
LinePoint LogisticLoss::along(Values scores, Values direction, double step,
                              ThreadPool& pool) const {
  const size_t fixed = classes_ - outputs();
  const auto differentiate = [&](Chunk& chunk, LinePoint& part) {
    const double still[kChunk] = {};
    const auto movement = [&](size_t c) {
      return c < fixed ? still : &direction[(c - fixed) * rows() + chunk.first];
    };
    double own[kChunk];
    double means[kChunk] = {};
    double squares[kChunk] = {};
    for (size_t i = 0; i < chunk.size; ++i) own[i] = movement(labels_[chunk.first + i])[i];
    for (size_t c = 0; c < classes_; ++c) {
      const double* moves = movement(c);
      for (size_t i = 0; i < chunk.size; ++i) {
        const double relative = moves[i] - own[i];
        means[i] += chunk.at(c, i) * relative;
        squares[i] += chunk.at(c, i) * relative * relative;
      }
    }
    for (size_t i = 0; i < chunk.size; ++i) {
      part.slope += costs_[chunk.first + i] * means[i];
      part.curvature += costs_[chunk.first + i] * std::max(squares[i] - square(means[i]), 0.0);
    }
  };
  return sum_over_chunks(scores, direction, step, differentiate, pool);
}

Vector LogisticLoss::curvatures(const LossState& state) const {
  Vector weights(outputs() * rows());
  for (size_t o = 0; o < outputs(); ++o) {
    for (size_t i = 0; i < rows(); ++i) weights[o * rows() + i] = hessian_weight(state, o, i);
  }
  return weights;
}

Vector LogisticLoss::hessian_weights(const LossState& state) const {
  Vector weights = curvatures(state);
  const double floor = 1e-9 * state.value / sum(costs_);
  for (size_t first = 0; first < weights.size(); first += rows()) {
    for (size_t i = 0; i < rows(); ++i)
      weights[first + i] = std::max(weights[first + i], floor * costs_[i] + 1e-280);
  }
  return weights;
}

Vector LogisticLoss::step_weights(const LossState& state, Values residual) const {
  Vector weights = hessian_weights(state);
  for (size_t o = 0; o < outputs(); ++o) {
    for (size_t i = 0; i < rows(); ++i) {
      const double excess = residual[o * rows() + i] / costs_[i];
      const size_t raised = outputs() > 1 ? o : excess > 0 ? 1 : 0;
      const double rise = std::min(outputs() > 1 ? excess : std::abs(excess), 1.0);
      const double p = state.probabilities[raised * rows() + i];
      if (rise <= p) continue;
      const double secant = rise / std::log1p(rise / std::max(p, 1e-100));
      const double weight = costs_[i] * (outputs() > 1 ? secant : secant / (1 + 2 * secant));
      weights[o * rows() + i] = std::max(weights[o * rows() + i], weight);
    }
  }
  return weights;
}

Vector LogisticLoss::hessian_traces(const LossState& state) const {
  Vector traces(rows());
  for (size_t o = 0; o < outputs(); ++o) {
    for (size_t i = 0; i < rows(); ++i) {
      const double weight = hessian_weight(state, o, i);
      traces[i] += classes_ == 2 ? weight : weight * (1 - state.probabilities[o * rows() + i]);
    }
  }
  return traces;
}

Vector LogisticLoss::best_intercepts() const {
  Vector logs(classes_);
  for (size_t i = 0; i < rows(); ++i) logs[labels_[i]] += costs_[i];
  for (double& total : logs) total = std::log(total);
  if (classes_ == 2) return {logs[1] - logs[0]};
  const double mean = sum(logs) / real(classes_);
  for (double& value : logs) value -= mean;
  return logs;
}

}  // namespace fastklr
