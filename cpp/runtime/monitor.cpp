#include "runtime/monitor.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace fastklr {
namespace {

constexpr double kCallbackSeconds = 0.1;

}  // namespace

Monitor::Monitor(Callback callback, double max_seconds)
    : callback_(std::move(callback)), max_seconds_(max_seconds) {}

double Monitor::elapsed_seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

void Monitor::check() {
  if (cancelled_) throw Cancelled();
  if (std::this_thread::get_id() != owner_) return;
  const double now = elapsed_seconds();
  if (strict_scopes_ > 0 && now >= max_seconds_) throw OutOfTime();
  if (!callback_ || now - last_callback_ < kCallbackSeconds) return;
  last_callback_ = now;
  callback_(progress_);
}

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
