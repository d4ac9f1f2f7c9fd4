#include "learning/learn_metric.hpp"

#include <algorithm>
#include <cmath>
#include <deque>

#include "learning/training_rows.hpp"

namespace fastklr {
namespace {

// These were chosen on 34 public tables. Twice the steps, or samples of 448 rows, take twice the
// time and gain under 0.3% of the test loss on most.
constexpr double kSampleRows = 320;
constexpr double kSteps = 50;
constexpr double kRandomSteps = 0.2;  ///< the share of the steps that come before any neighbourhood
constexpr size_t kRandomEvery = 4;    ///< after those, one sample in so many is random
constexpr size_t kStepsPerSurvey = 6;        ///< how long neighbourhoods go by an earlier metric
constexpr double kAveragedSteps = 0.4;       ///< the share of the steps whose mean is the result
constexpr double kEvidenceWeight = 1.5;      ///< of the loss of all rows, against the priors
constexpr double kLargestSampleShare = 0.6;  ///< of all rows

// Adam's settings, for few steps: large rates, which fall linearly, and a short memory.
constexpr double kWeightRate = 0.3;
constexpr double kDeviationRate = 0.18;
constexpr double kLastRateShare = 0.2;
constexpr double kMomentum = 0.7;
constexpr double kVarianceMemory = 0.95;

/// Adam's usual 1e-8 would move a parameter at full speed however little the loss gains by it.
constexpr double kNegligibleGradient = 0.1;

/// One task's optimiser. Each of its samples has a workspace, so that they can run at once.
class Learner {
 public:
  Learner(const LearningTable& table, const LearningTask& task, const LearningOptions& options)
      : task_(task),
        rows_(table, task, options.groups),
        metric_(table, task.laplacian, task.noise),
        mean_(metric_.parameters().size()),
        variance_(mean_.size()),
        total_(mean_.size()) {
    // A sample that held every row would be the same at each step, and would overfit.
    const double available = real(rows_.independent_rows());
    const double wanted = std::max(kLargestSampleShare * available, std::min(available, 32.0));
    sample_rows_ = static_cast<size_t>(std::min(kSampleRows, wanted));
    for (size_t s = 0; s < options.samples_per_step; ++s) {
      Sample sample = rows_.blank_sample(sample_rows_);
      SampleLoss loss(sample, task.laplacian, rows_.class_shares());
      slots_.push_back({std::move(sample), std::move(loss), {}});
    }
  }

  void survey() { rows_.survey(metric_); }

  void evaluate(size_t slot_number, bool is_random, std::uint64_t seed) {
    Slot& slot = slots_[slot_number];
    const std::vector<Index> members =
        is_random ? rows_.random_members(sample_rows_, seed) : rows_.neighbours(sample_rows_, seed);
    const std::vector<Index> rows = gather(rows_.rows(), members);
    rows_.label(members, slot.sample);
    metric_.place(rows, slot.sample);
    slot.gradient.clear();
    if (slot.loss.evaluate(slot.sample, metric_.noise(), true))
      slot.gradient = metric_.pull_back(rows, slot.loss.gradient());
  }

  void advance(size_t step) {
    // The samples stand for all rows, which sets their weight against the priors.
    const double rows = real(rows_.independent_rows()) / task_.table_share;
    Vector gradient(mean_.size());
    for (const Slot& slot : slots_)
      add_scaled(kEvidenceWeight * rows / real(sample_rows_ * slots_.size()), slot.gradient,
                 gradient);
    metric_.add_prior(gradient);
    if (!task_.learns_noise) gradient[0] = 0;

    const double mean_bias = 1 - std::pow(kMomentum, step + 1);
    const double variance_bias = 1 - std::pow(kVarianceMemory, step + 1);
    const double decay = 1 - (1 - kLastRateShare) * real(step) / kSteps;
    Vector parameters = copy_of(metric_.parameters());
    for (size_t p = 0; p < parameters.size(); ++p) {
      mean_[p] += (1 - kMomentum) * (gradient[p] - mean_[p]);
      variance_[p] += (1 - kVarianceMemory) * (square(gradient[p]) - variance_[p]);
      const double rate = decay * (p < metric_.weight_count() ? kWeightRate : kDeviationRate);
      parameters[p] -= rate * mean_[p] / mean_bias /
                       (std::sqrt(variance_[p] / variance_bias) + kNegligibleGradient);
    }
    metric_.set_parameters(parameters);
    if (real(step) < (1 - kAveragedSteps) * kSteps) return;
    add_scaled(1, metric_.parameters(), total_);
    ++averaged_;
  }

  /// From the mean of the last steps' parameters, which has less of the samples' noise.
  LearnedMetric result() {
    for (double& value : total_) value /= real(std::max<size_t>(averaged_, 1));
    if (averaged_ > 0) metric_.set_parameters(total_);
    return {copy_of(metric_.widths()), copy_of(metric_.costs()), metric_.noise()};
  }

 private:
  struct Slot {
    Sample sample;
    SampleLoss loss;
    Vector gradient;  // empty if the sample failed
  };

  const LearningTask& task_;
  TrainingRows rows_;
  Metric metric_;
  size_t sample_rows_;
  std::vector<Slot> slots_;
  Vector mean_;
  Vector variance_;
  Vector total_;
  size_t averaged_ = 0;
};

}  // namespace

std::vector<LearnedMetric> learn_metrics(const LearningTable& table,
                                         std::span<const LearningTask> tasks,
                                         const LearningOptions& options, ThreadPool& pool) {
  std::deque<Learner> learners;
  for (const LearningTask& task : tasks) learners.emplace_back(table, task, options);
  const size_t samples = options.samples_per_step;
  const double sample_cost = 0.02 * std::pow(std::min(kSampleRows, real(table.rows)), 3);
  const double survey_cost = 2 * real(table.positions.size() + table.codes.size());
  const auto random_steps = static_cast<size_t>(kRandomSteps * kSteps);
  for (size_t step = 0; real(step) < kSteps && !pool.monitor().out_of_time(); ++step) {
    pool.monitor().check();
    // Until the first steps have found the columns that matter, no row is near another.
    const bool is_early = step < random_steps;
    if (!is_early && (step - random_steps) % kStepsPerSurvey == 0) {
      pool.run(tasks.size(), real(tasks.size()) * survey_cost,
               [&](size_t t) { learners[t].survey(); });
    }
    pool.run(tasks.size() * samples, real(tasks.size() * samples) * sample_cost, [&](size_t job) {
      const size_t draw = step * samples + job % samples;
      const bool is_random = is_early || (step + job % samples) % kRandomEvery == 0;
      const std::uint64_t seed = scramble(scramble(options.seed + job / samples) + draw + 1);
      learners[job / samples].evaluate(job % samples, is_random, seed);
    });
    for (Learner& learner : learners) learner.advance(step);
    pool.monitor().report(real(step + 1) / kSteps);
  }
  std::vector<LearnedMetric> results;
  results.reserve(learners.size());
  for (Learner& learner : learners) results.push_back(learner.result());
  return results;
}

MetricLoss metric_loss(const LearningTable& table, const LearningTask& task, Values changes) {
  const TrainingRows rows(table, task, {});
  Metric metric(table, task.laplacian, task.noise);
  Vector parameters = copy_of(metric.parameters());
  add_scaled(1, changes.first(std::min(changes.size(), parameters.size())), parameters);
  metric.set_parameters(parameters);
  Sample sample = rows.blank_sample(rows.rows().size());
  rows.label(index_range(sample.rows), sample);
  metric.place(rows.rows(), sample);
  SampleLoss loss(sample, task.laplacian, rows.class_shares());
  const double value = loss.evaluate(sample, metric.noise(), false).value_or(std::nan(""));
  return {{copy_of(metric.widths()), copy_of(metric.costs()), metric.noise()},
          value,
          metric.pull_back(rows.rows(), loss.gradient())};
}

}  // namespace fastklr
