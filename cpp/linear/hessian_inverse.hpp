#pragma once

#include <variant>
#include <vector>

#include "linalg/cholesky.hpp"
#include "linalg/growing_cholesky.hpp"
#include "linear/hessian.hpp"

namespace fastklr {

/// The preconditioner of a linear model's Newton steps, kept from one step to the next.
///
/// It starts as a diagonal. Once CG has spent as much as the next better form would cost, that is
/// made: the factored Hessian of a weighted sample of rows, then of larger samples. For several
/// outputs there is a factor for each, or one that couples them all if that is affordable.
class HessianInverse {
 public:
  explicit HessianInverse(ThreadPool& pool) : pool_(pool) {}

  /// Whether a factor on so many features is within the limits on time and memory.
  static bool can_factor(const Design& design, size_t outputs);

  /// Prepares for another system.
  void update(const Hessian& hessian);

  /// Records a CG step. Returns true if CG should start again, with the better form now made.
  bool charge(const Hessian& hessian);

  Vector apply(Values residual) const;

 private:
  using Factor = std::variant<GrowingCholesky, Cholesky>;

  struct Plan {
    size_t sample;  ///< terms of the Hessian to draw
    bool coupled;
    double cost;
  };

  Plan plan(const Hessian& hessian, double ambition) const;
  void factor(const Hessian& hessian, const Plan& plan);

  ThreadPool& pool_;
  WeightShape shape_{};
  bool intercept_ = false;
  Vector inverse_diagonal_;
  std::vector<Factor> factors_;
  bool fresh_ = false;  // made for the present system
  bool exact_ = false;
  double ambition_ = 1;
  double spent_ = 0;  // nanoseconds of CG that a new factor might have saved
  size_t draws_ = 0;
};

}  // namespace fastklr
