#include "runtime/monitor.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace fastklr {
namespace {

constexpr double kCallbackSeconds = 0.1;

/// The monitor of this thread's innermost TimeLimitScope. A callable kernel can begin another
/// call on the same thread, which has a monitor and a limit of its own.
thread_local const Monitor* strict_monitor = nullptr;

}  // namespace

Monitor::Monitor(Callback callback, double max_seconds)
    : callback_(std::move(callback)), max_seconds_(max_seconds) {}

double Monitor::elapsed_seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

void Monitor::check() {
  if (cancelled_) throw Cancelled();
  const bool strict = strict_monitor == this;
  const bool calls_back = callback_ && std::this_thread::get_id() == owner_;
  if (!strict && !calls_back) return;
  const double now = elapsed_seconds();
  if (calls_back && now - last_callback_ >= kCallbackSeconds) {
    last_callback_ = now;
    callback_(progress_);
  }
  if (strict && now >= max_seconds_) throw OutOfTime();
}

Monitor::TimeLimitScope::TimeLimitScope(const Monitor& monitor)
    : enclosing_(std::exchange(strict_monitor, &monitor)) {}

Monitor::TimeLimitScope::~TimeLimitScope() { strict_monitor = enclosing_; }

void Monitor::report(double fraction) {
  double known = progress_;
  while (fraction > known && !progress_.compare_exchange_weak(known, fraction)) {
  }
}

double logarithmic_progress(double first, double current, double target) {
  if (current <= target) return 1;
  if (current >= first) return 0;
  return std::log(first / current) / std::log(first / target);
}

}  // namespace fastklr
