#include "linear/perceptron.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "linear/shuffle.hpp"

namespace fastklr {
namespace {

/// The weights of a linear model under penalised updates, at a cost in proportion to the row.
///
/// The L2 penalty shrinks a common factor. The L1 penalty is owed by every weight, and collected
/// when its feature next occurs (Tsuruoka, Tsujii and Ananiadou, ACL 2009).
class OnlineWeights {
 public:
  OnlineWeights(Vector start, size_t features, const PerceptronOptions& options)
      : values_(std::move(start)),
        features_(features),
        intercept_(std::exchange(values_[features], 0)),
        options_(options),
        paid_(options.l1 > 0 ? features : 0) {}

  double score(const RowBlock& block, size_t place) const {
    double product = 0;
    block.multiply(place, 1, values_.data(), &product);
    return scale_ * product + intercept_;
  }

  void update(const RowBlock& block, size_t place, double change, bool intercept) {
    if (options_.l2 > 0) scale_ *= std::max(1 - options_.rate * options_.l2, 0.0);
    if (scale_ < 1e-9) {
      for (double& value : values_) value *= scale_;
      scale_ = 1;
    }
    if (change != 0) {
      const double factor = change / scale_;
      block.add_rows(place, 1, &factor, values_.data());
      intercept_ += intercept ? change : 0;
    }
    if (paid_.empty()) return;
    owed_ += options_.rate * options_.l1;
    block.for_each_entry(place, [&](size_t j, double /*value*/) {
      const double before = scale_ * values_[j];
      const double after = before > 0   ? std::max(before - (owed_ + paid_[j]), 0.0)
                           : before < 0 ? std::min(before + (owed_ - paid_[j]), 0.0)
                                        : 0;
      paid_[j] += after - before;
      values_[j] = after / scale_;
    });
  }

  void copy_to(Vector& out) const {
    out.resize(values_.size());
    std::ranges::transform(values_, out.begin(), [&](double value) { return scale_ * value; });
    out[features_] = intercept_;
  }

 private:
  Vector values_;
  size_t features_;
  double intercept_;
  const PerceptronOptions& options_;
  double scale_ = 1;
  double owed_ = 0;
  Vector paid_;
};

class Perceptron {
 public:
  Perceptron(const Design& design, const PerceptronProblem& problem, Index positive, Vector start,
             const PerceptronOptions& options, ThreadPool& pool)
      : design_(design),
        problem_(problem),
        options_(options),
        pool_(pool),
        weights_(std::move(start), design.features(), options),
        block_(design.make_block(1)),
        signed_weights_(problem.weights),
        held_out_weights_(problem.held_out.size()) {
    for (Index i = 0; i < design.rows(); ++i) {
      const Index label = problem.labels[i];
      const bool weighted = label == positive || problem.outputs() == 1;
      signed_weights_[i] *=
          (label == positive ? 1 : -1) * (weighted ? problem.class_weights[label] : 1);
      if (!problem.held_out.empty() && problem.held_out[i] != 0) {
        std::swap(held_out_weights_[i], signed_weights_[i]);
        continue;
      }
      order_.push_back(i);
      total_weight_ += std::abs(signed_weights_[i]);
    }
    // A candidate costs a copy of the weights and a column in one pass over the rows.
    const double entries = real(order_.size()) * design.entries_per_row();
    const double affordable = entries < 1e4 ? 1e5 / (entries + 1) : 7;
    const double segments =
        std::min({affordable, entries / real(8 * design.features()), real(order_.size())});
    segments_ = options.pocket && segments >= 3 ? static_cast<size_t>(segments) : 0;
  }

  PerceptronModel train(double progress_share) {
    double best = HUGE_VAL;
    size_t idle = 0;
    model_.mistakes = HUGE_VAL;
    model_.stop = Stop::iteration_limit;
    while (model_.passes < options_.max_passes && model_.stop == Stop::iteration_limit) {
      if (options_.shuffle) shuffle(order_, scramble(options_.seed) + model_.passes);
      const double loss = run_pass();
      pool_.monitor().report(progress_share * real(++model_.passes) / real(options_.max_passes));
      const double held_out_error = options_.pocket || !problem_.held_out.empty() ? review() : 0;
      const double measure = problem_.held_out.empty() ? loss : held_out_error;
      idle = measure > best - options_.tolerance ? idle + 1 : 0;
      best = std::min(best, measure);
      const bool separated = updates_ == 0 && options_.l1 == 0 && options_.l2 == 0;
      if (pool_.monitor().out_of_time()) model_.stop = Stop::time_limit;
      if (separated || idle >= options_.patience) model_.stop = Stop::converged;
    }
    if (!options_.pocket || model_.passes == 0) review();
    return std::move(model_);
  }

 private:
  /// A row of weight 3 is met three times running, and corrects the weights until it is right.
  double correction(size_t i, double margin) const {
    const double visits = problem_.weights[i];
    const double step = options_.rate * signed_weights_[i] / visits;
    const double gain =
        std::abs(step) * (design_.squared_norm(i) + (design_.has_intercept() ? 1 : 0));
    return step *
           (visits > 1 && gain > 0 ? std::min(std::floor(-margin / gain) + 1, visits) : visits);
  }

  /// Returns the mean loss. Each segment of the pass offers the pocket the weights that lasted
  /// longest in it.
  double run_pass() {
    candidates_.assign(segments_, {});
    std::vector<size_t> longest_runs(candidates_.size());
    std::vector<Index> rows(block_.capacity());
    double loss = 0;
    updates_ = 0;
    for (size_t first = 0; first < order_.size(); first += block_.size()) {
      if (first % (16 * block_.capacity()) == 0) {
        pool_.monitor().check();
        if (first > 0 && pool_.monitor().out_of_time()) break;
      }
      const Indices positions =
          Indices(order_).subspan(first, std::min(block_.capacity(), order_.size() - first));
      for (size_t r = 0; r < positions.size(); ++r) rows[r] = design_.matrix_rows()[positions[r]];
      block_.load(Indices(rows).first(positions.size()));
      for (size_t r = 0; r < positions.size(); ++r, ++run_) {
        block_.prefetch_row(r + 2);
        const double weight = signed_weights_[positions[r]];
        const double margin = std::copysign(1.0, weight) * weights_.score(block_, r);
        if (margin <= 0) {
          const size_t segment = (first + r) * segments_ / order_.size();
          if (segments_ > 0 && run_ > longest_runs[segment]) {
            longest_runs[segment] = run_;
            weights_.copy_to(candidates_[segment]);
          }
          run_ = 0;
          loss -= margin * std::abs(weight);
          ++updates_;
        }
        weights_.update(block_, r, margin <= 0 ? correction(positions[r], margin) : 0,
                        design_.has_intercept());
      }
    }
    return loss / total_weight_;
  }

  /// Counts the mistakes of the candidates and the present weights, and keeps the best. Returns
  /// the present weights' error rate on the held-out rows.
  double review() {
    std::erase_if(candidates_, [](const Vector& candidate) { return candidate.empty(); });
    weights_.copy_to(candidates_.emplace_back());
    const WeightShape shape = design_.shape(candidates_.size());
    Vector packed(shape.size());
    for (size_t c = 0; c < shape.outputs; ++c) {
      for (size_t j = 0; j <= shape.features; ++j)
        packed[j * shape.stride() + c] = candidates_[c][j];
    }
    const Vector scores = design_.multiply(packed, shape.outputs, pool_);
    const auto weight_of = [&](size_t c, const Vector& signed_weights) {
      const double* own = &scores[c * design_.rows()];
      return sum_terms(design_.rows(), [&](size_t i) {
        return std::max(std::copysign(1.0, own[i] - 1e-300) * -signed_weights[i], 0.0);
      });
    };
    if (!options_.pocket) model_.mistakes = HUGE_VAL;
    for (size_t c = 0; c < shape.outputs; ++c) {
      const double mistakes = weight_of(c, signed_weights_);
      if (mistakes > model_.mistakes) continue;
      model_.mistakes = mistakes;
      model_.weights = std::move(candidates_[c]);
    }
    candidates_.clear();
    if (problem_.held_out.empty()) return 0;
    return weight_of(shape.outputs - 1, held_out_weights_) /
           sum_terms(design_.rows(), [&](size_t i) { return std::abs(held_out_weights_[i]); });
  }

  const Design& design_;
  const PerceptronProblem& problem_;
  const PerceptronOptions& options_;
  ThreadPool& pool_;
  OnlineWeights weights_;
  RowBlock block_;
  Vector signed_weights_;  // 0 where a row is held out
  Vector held_out_weights_;
  std::vector<Index> order_;
  double total_weight_ = 0;
  size_t segments_;
  std::vector<Vector> candidates_;
  size_t run_ = 0;  // rows since the last mistake
  size_t updates_ = 0;
  PerceptronModel model_;
};

}  // namespace

PerceptronModel fit_perceptron(const Design& design, const PerceptronProblem& problem, Values start,
                               const PerceptronOptions& options, ThreadPool& pool) {
  const size_t outputs = problem.outputs();
  const size_t width = design.features() + 1;
  std::vector<PerceptronModel> parts(outputs);
  std::atomic<size_t> finished = 0;
  pool.run(outputs, real(outputs) * 20 * design.pass_cost(1), [&](size_t o) {
    Vector column(design.shape(1).size());
    for (size_t j = 0; j < width && !start.empty(); ++j) column[j] = start[j * outputs + o];
    const auto positive = static_cast<Index>(outputs == 1 ? 1 : o);
    parts[o] = Perceptron(design, problem, positive, std::move(column), options, pool)
                   .train(outputs == 1 ? 1 : 0);
    pool.monitor().report(real(++finished) / real(outputs));
  });
  PerceptronModel model{Vector(width * outputs)};
  for (size_t o = 0; o < outputs; ++o) {
    for (size_t j = 0; j < width; ++j) model.weights[j * outputs + o] = parts[o].weights[j];
    model.mistakes += parts[o].mistakes;
    model.passes = std::max(model.passes, parts[o].passes);
    model.stop = std::max(model.stop, parts[o].stop);
  }
  return model;
}

}  // namespace fastklr
