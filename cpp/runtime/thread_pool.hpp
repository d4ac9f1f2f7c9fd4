#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/basics.hpp"
#include "runtime/monitor.hpp"

namespace fastklr {

/// The threads of one call. They start when there is first enough work and end with the call,
/// so nothing survives to hang after a fork.
///
/// Callers cut work into tasks by its shape, never by the number of threads, and add results in
/// task order. That makes every result independent of the thread count.
class ThreadPool {
 public:
  ThreadPool(size_t threads, Monitor& monitor);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  size_t threads() const { return threads_; }

  /// How long a job of so many `nanoseconds` would take if it began now. Inside a task it gets one
  /// thread, and it is as much slower than its estimate as the earlier jobs were.
  double expected_seconds(double nanoseconds) const;

  Monitor& monitor() const { return monitor_; }

  /// Runs task(0) ... task(count - 1) and rethrows the first failure. `nanoseconds` estimates
  /// the total time on one core. Small jobs, and jobs begun inside a task, run on the caller.
  void run(size_t count, double nanoseconds, FunctionRef<void(size_t)> task);

  /// Runs body(begin, end) over [0, size) in ranges of `chunk` items.
  template <class Body>
  void run_ranges(size_t size, size_t chunk, double nanoseconds_per_item, const Body& body) {
    run(ceil_div(size, chunk), real(size) * nanoseconds_per_item,
        [&](size_t i) { body(i * chunk, std::min(size, (i + 1) * chunk)); });
  }

 private:
  struct Job;

  void share(size_t count, FunctionRef<void(size_t)> task);
  bool worth_sharing(size_t count, double nanoseconds);
  void start_workers(size_t count);
  void serve();
  void work_on(Job& job);
  void await(Job& job);
  void fail(Job& job);

  size_t threads_;
  Monitor& monitor_;
  std::vector<std::thread> workers_;
  double unshared_nanoseconds_ = 0;
  std::atomic<bool> busy_ = false;
  std::atomic<std::uint64_t> estimated_nanoseconds_ = 0;  // of the jobs that were timed
  std::atomic<std::uint64_t> spent_nanoseconds_ = 0;      // on those, summed over their threads

  std::mutex mutex_;
  std::condition_variable job_posted_;
  std::condition_variable job_finished_;
  std::shared_ptr<Job> job_;  // null tells the workers to end
  std::atomic<size_t> generation_ = 0;
};

}  // namespace fastklr
