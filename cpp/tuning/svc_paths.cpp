#include "tuning/svc_paths.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "svm/pair_scores.hpp"
#include "tuning/pair_folds.hpp"

namespace fastklr {
namespace {

constexpr size_t kScoresPerBatch = size_t{1} << 18U;

/// What the pairs leave for the vote on one fold's held-out rows, at one C.
struct Ballot {
  /// By class: (classes - 1) × its points, a line for each rival.
  std::vector<Vector> coefficients;
  Vector intercepts;
  std::vector<std::uint8_t> is_contested;  ///< by point: whether it has lost a pair
  bool float64 = false;
  Stop stop = Stop::converged;
};

class SvcPaths {
 public:
  SvcPaths(const KernelOperator& kernel, const PathProblem& problem, const SmoOptions& options,
           ThreadPool& pool)
      : kernel_(kernel),
        problem_(problem),
        options_(options),
        pool_(pool),
        classes_(problem.classes),
        fits_(problem.penalties.size(), std::vector<HeldOutFit>(problem.folds.size())) {
    for (Index c = 0; c <= classes_; ++c) {
      starts_.push_back(static_cast<size_t>(std::ranges::lower_bound(problem.labels, c) -
                                            problem.labels.begin()));
    }
  }

  HeldOutFits two_classes(bool winners_only, size_t cache_bytes) && {
    RowCache cache(kernel_, index_range(kernel_.size()), cache_bytes);
    walk(cache, starts_[1], [&](size_t c, size_t fold, const PairFolds& folds) {
      fits_[c][fold] = {folds.scores(fold, problem_.folds[fold].held_out, winners_only),
                        folds.stop(fold)};
      for (double& score : fits_[c][fold].decisions) score = -score;
      pool_.monitor().report(real(c * problem_.folds.size() + fold + 1) / real(fit_count()));
    });
    return std::move(fits_);
  }

  HeldOutFits many_classes(bool winners_only, size_t cache_bytes) && {
    std::vector<std::pair<size_t, size_t>> pairs;
    Ballot blank{{}, {}, std::vector<std::uint8_t>(kernel_.size(), winners_only ? 0 : 1)};
    for (size_t i = 0; i < classes_; ++i) {
      for (size_t j = i + 1; j < classes_; ++j) pairs.emplace_back(i, j);
      blank.coefficients.emplace_back((classes_ - 1) * class_size(i));
    }
    blank.intercepts.resize(pairs.size());
    ballots_.assign(fit_count(), blank);

    const double work = 1e3 * real(kernel_.size() * fit_count());
    const bool side_by_side = pairs.size() >= 2 * pool_.threads();
    std::atomic<size_t> finished = 0;
    pool_.run(pairs.size(), side_by_side ? work : 0, [&](size_t number) {
      solve_pair(number, pairs[number].first, pairs[number].second,
                 cache_bytes / (side_by_side ? pool_.threads() : 1));
      pool_.monitor().report(real(++finished) / real(pairs.size()));
    });
    pool_.run(fit_count(), work, [&](size_t number) {
      const size_t fold = number % problem_.folds.size();
      const Ballot& ballot = ballots_[number];
      if (ballot.stop == Stop::time_limit) return;
      fits_[number / problem_.folds.size()][fold] = {vote(ballot, problem_.folds[fold].held_out),
                                                     ballot.stop};
    });
    return std::move(fits_);
  }

 private:
  size_t fit_count() const { return problem_.penalties.size() * problem_.folds.size(); }
  size_t class_size(size_t c) const { return starts_[c + 1] - starts_[c]; }

  /// Calls visit(C's number, fold, solved folds) for each fit in time, and returns their count.
  template <class Visit>
  size_t walk(RowCache& cache, size_t positives, const Visit& visit) const {
    std::vector<Vector> weights;
    weights.reserve(problem_.folds.size());
    for (const Fold& fold : problem_.folds) weights.push_back(gather(fold.weights, cache.points()));
    PairFolds folds(cache, std::move(weights), positives, options_, pool_);
    for (size_t c = 0; c < problem_.penalties.size(); ++c) {
      if (pool_.monitor().out_of_time()) return c * problem_.folds.size();
      folds.solve(problem_.penalties[c]);
      for (size_t fold = 0; fold < problem_.folds.size(); ++fold) visit(c, fold, folds);
    }
    return fit_count();
  }

  void solve_pair(size_t number, size_t first, size_t second, size_t cache_bytes) {
    const size_t positives = class_size(first);
    std::vector<Index> points = index_range(positives, starts_[first]);
    for (const Index point : index_range(class_size(second), starts_[second]))
      points.push_back(point);
    const std::vector<Index> everyone = index_range(points.size());
    RowCache cache(kernel_, points, cache_bytes);
    const size_t done = walk(cache, positives, [&](size_t c, size_t fold, const PairFolds& folds) {
      Ballot& ballot = ballots_[c * problem_.folds.size() + fold];
      std::ranges::copy(folds.coefficients(fold).first(positives),
                        &ballot.coefficients[first][(second - 1) * positives]);
      std::ranges::copy(folds.coefficients(fold).subspan(positives),
                        &ballot.coefficients[second][first * class_size(second)]);
      ballot.intercepts[number] = folds.intercept(fold);
      const Vector scores = folds.scores(fold, everyone, true);
      const Stop stop = folds.stop(fold);
      const bool float64 = !folds.float32_suffices(fold);
      const std::scoped_lock lock(mutex_);
      for (size_t v = 0; v < points.size(); ++v)
        ballot.is_contested[points[v]] |= (scores[v] >= 0) != (v < positives) ? 1U : 0U;
      ballot.float64 = ballot.float64 || float64;
      if (ballot.stop != Stop::time_limit && stop != Stop::converged)
        ballot.stop = stop == Stop::time_limit ? stop : std::max(ballot.stop, stop);
    });
    const std::scoped_lock lock(mutex_);
    for (size_t late = done; late < fit_count(); ++late) ballots_[late].stop = Stop::time_limit;
  }

  Vector vote(const Ballot& ballot, Indices held_out) const {
    Vector decisions(held_out.size() * classes_);
    std::vector<Index> contested;  // places in `held_out`
    for (Index i = 0; i < held_out.size(); ++i) {
      if (ballot.is_contested[held_out[i]] != 0) contested.push_back(i);
      decisions[i * classes_ + problem_.labels[held_out[i]]] = 1;
    }
    const size_t pairs = ballot.intercepts.size();
    const size_t batch = std::max<size_t>(kScoresPerBatch / pairs, 16);
    for (size_t first = 0; first < contested.size(); first += batch) {
      pool_.monitor().check();
      const Indices places =
          Indices(contested).subspan(first, std::min(batch, contested.size() - first));
      const Vector scores = pair_scores(ballot, gather(held_out, places));
      for (size_t i = 0; i < places.size(); ++i) {
        count_votes(Values(scores).subspan(i * pairs, pairs),
                    std::span(decisions).subspan(places[i] * classes_, classes_));
      }
    }
    return decisions;
  }

  /// By row, then by pair.
  Vector pair_scores(const Ballot& ballot, Indices rows) const {
    Vector scores;
    for (size_t i = 0; i < rows.size(); ++i)
      scores.insert(scores.end(), ballot.intercepts.begin(), ballot.intercepts.end());
    for (size_t own = 0; own < classes_; ++own) {
      const Vector sums = class_sums(ballot, own, rows);
      for (size_t line = 0; line + 1 < classes_; ++line) {
        const size_t earlier = std::min(own, line);
        const size_t later = line < own ? own : line + 1;
        const size_t pair = earlier * (2 * classes_ - earlier - 1) / 2 + later - earlier - 1;
        for (size_t i = 0; i < rows.size(); ++i)
          scores[i * ballot.intercepts.size() + pair] += sums[line * rows.size() + i];
      }
    }
    return scores;
  }

  /// What one class's support vectors add to each of its pairs: by rival, then by row.
  Vector class_sums(const Ballot& ballot, size_t own, Indices rows) const {
    const size_t size = class_size(own);
    const Values lines = ballot.coefficients[own];
    Vector magnitudes(size);
    for (size_t first = 0; first < lines.size(); first += size) {
      for (size_t v = 0; v < size; ++v) magnitudes[v] += std::abs(lines[first + v]);
    }
    std::vector<Index> support = index_range(size);
    std::erase_if(support, [&](Index v) { return magnitudes[v] == 0; });
    Vector vectors;
    for (size_t first = 0; first < lines.size(); first += size) {
      for (const Index v : support) vectors.push_back(lines[first + v]);
    }
    for (Index& point : support) point += static_cast<Index>(starts_[own]);
    return (ballot.float64 ? multiply<double> : multiply<float>)(kernel_, rows, support, vectors,
                                                                 classes_ - 1, pool_);
  }

  const KernelOperator& kernel_;
  const PathProblem& problem_;
  const SmoOptions& options_;
  ThreadPool& pool_;
  size_t classes_;
  std::vector<size_t> starts_;  // of each class's points
  HeldOutFits fits_;
  std::vector<Ballot> ballots_;  // by C, then by fold
  std::mutex mutex_;
};

}  // namespace

HeldOutFits cross_validate_svc(const KernelOperator& kernel, const PathProblem& problem,
                               const SmoOptions& options, bool winners_only, size_t cache_bytes,
                               ThreadPool& pool) {
  SvcPaths paths(kernel, problem, options, pool);
  return problem.classes == 2 ? std::move(paths).two_classes(winners_only, cache_bytes)
                              : std::move(paths).many_classes(winners_only, cache_bytes);
}

}  // namespace fastklr
