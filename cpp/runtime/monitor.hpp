#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <limits>
#include <thread>

namespace fastklr {

/// Why a solver stopped.
enum class Stop : std::uint8_t { converged, iteration_limit, time_limit, precision_limit };

/// Unwinds a thread whose call was interrupted, or has failed on another thread.
struct Cancelled : std::exception {};

/// Unwinds to the enclosing `Monitor::TimeLimitScope`.
struct OutOfTime : std::exception {};

/// A call's link to its user: progress, interruption and the time limit.
class Monitor {
 public:
  /// Receives the fraction done, on the thread that made the monitor, ten times a second.
  /// It interrupts the call by throwing.
  using Callback = std::function<void(double)>;

  explicit Monitor(Callback callback = {},
                   double max_seconds = std::numeric_limits<double>::infinity());

  /// Any thread calls this between pieces of work; it throws when the work should end.
  void check();

  /// Makes `check` throw on every thread.
  void cancel() { cancelled_ = true; }

  double elapsed_seconds() const;
  double seconds_left() const { return max_seconds_ - elapsed_seconds(); }
  bool out_of_time() const { return elapsed_seconds() >= max_seconds_; }

  /// Progress never moves backwards.
  void report(double fraction);

  /// On the thread that holds one, `check` throws OutOfTime after the time limit. Without one,
  /// solvers ask `out_of_time` where they can stop.
  class TimeLimitScope {
   public:
    explicit TimeLimitScope(const Monitor& monitor);
    ~TimeLimitScope();
    TimeLimitScope(const TimeLimitScope&) = delete;
    TimeLimitScope& operator=(const TimeLimitScope&) = delete;

   private:
    const Monitor* enclosing_;
  };

 private:
  Callback callback_;
  double max_seconds_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::thread::id owner_ = std::this_thread::get_id();
  double last_callback_ = 0;
  std::atomic<double> progress_ = 0;
  std::atomic<bool> cancelled_ = false;
};

/// The fraction of the way from `first` down to `target`, on a log scale.
double logarithmic_progress(double first, double current, double target);

}  // namespace fastklr
