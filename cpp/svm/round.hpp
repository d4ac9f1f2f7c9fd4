#pragma once

#include <cstddef>

#include "svm/active_set.hpp"
#include "svm/stall_watch.hpp"

namespace fastklr {

/// How a round solves its working set. All but SMO need a float64 state.
enum class Method : std::uint8_t { smo, pivoting, interior_point };

struct RoundPlan {
  Indices variables;
  Extremes range;
  double tolerance;  ///< the violation to reach within the working set
  size_t max_steps;
  Method method;
};

/// Solves one working set after another, reusing the memory of their kernel blocks.
class RoundSolver {
 public:
  struct Result {
    Vector coefficients;  ///< of the plan's variables
    RoundReport report;   ///< without the cost of updating the gradient
  };

  RoundSolver(RowCache& cache, const DualProblem& problem, const ActiveSet& active,
              ThreadPool& pool)
      : cache_(cache), problem_(problem), active_(active), pool_(pool) {}

  Result solve(const RoundPlan& plan);

 private:
  template <class T>
  Result solve_as(const RoundPlan& plan);

  RowCache& cache_;
  const DualProblem& problem_;
  const ActiveSet& active_;
  ThreadPool& pool_;
  Buffer<std::byte> block_;
};

}  // namespace fastklr
