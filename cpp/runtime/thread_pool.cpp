#include "runtime/thread_pool.hpp"

#include <chrono>
#include <exception>
#include <system_error>

#include "runtime/affinity.hpp"

namespace fastklr {
namespace {

constexpr double kSmallestSharedJob = 8e3;  // nanoseconds
constexpr double kWorkPerThreadStart = 1e5;

// Estimates start with the credit of this much work done on time. It is a few of the scheduler's
// time slices, so that one interruption of a short job does not pass for a loaded machine.
constexpr double kTrustedNanoseconds = 2e7;

/// Waking a sleeping thread costs more than the gap between a solver's parallel steps, so
/// threads stay awake for a moment first.
template <class Condition>
bool spin_until(const Condition& condition) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > end) return false;
    std::this_thread::yield();
  }
  return true;
}

}  // namespace

struct ThreadPool::Job {
  Job(size_t task_count, FunctionRef<void(size_t)> body) : count(task_count), task(body) {}

  bool finished() const { return done == count; }

  size_t count;
  FunctionRef<void(size_t)> task;
  std::atomic<size_t> next = 0;
  std::atomic<size_t> done = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
};

ThreadPool::ThreadPool(size_t threads, Monitor& monitor)
    : threads_(std::max<size_t>(threads, 1)), monitor_(monitor) {}

ThreadPool::~ThreadPool() {
  {
    const std::scoped_lock lock(mutex_);
    job_.reset();
    ++generation_;
  }
  job_posted_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(size_t count, double nanoseconds, FunctionRef<void(size_t)> task) {
  const bool is_long = nanoseconds > kWorkPerThreadStart;
  const double start = is_long ? monitor_.elapsed_seconds() : 0;
  size_t used = 1;
  if (worth_sharing(count, nanoseconds)) {
    share(count, task);
    used = std::min(count, workers_.size() + 1);
  } else {
    for (size_t i = 0; i < count; ++i) {
      if (is_long) monitor_.check();
      task(i);
    }
  }
  if (!is_long) return;
  const double spent = 1e9 * (monitor_.elapsed_seconds() - start) * real(used);
  estimated_nanoseconds_ += static_cast<std::uint64_t>(std::min(nanoseconds, 1e15));
  spent_nanoseconds_ += static_cast<std::uint64_t>(spent);
}

double ThreadPool::expected_seconds(double nanoseconds) const {
  const double slowdown = (static_cast<double>(spent_nanoseconds_) + kTrustedNanoseconds) /
                          (static_cast<double>(estimated_nanoseconds_) + kTrustedNanoseconds);
  return 1e-9 * nanoseconds * std::max(slowdown, 1.0) / real(busy_ ? 1 : threads_);
}

void ThreadPool::share(size_t count, FunctionRef<void(size_t)> task) {
  const auto job = std::make_shared<Job>(count, task);
  busy_ = true;
  {
    const std::scoped_lock lock(mutex_);
    job_ = job;
    ++generation_;
  }
  job_posted_.notify_all();
  work_on(*job);
  await(*job);
  busy_ = false;
  if (job->failed) std::rethrow_exception(job->failure);
}

bool ThreadPool::worth_sharing(size_t count, double nanoseconds) {
  if (busy_ || threads_ == 1 || count < 2 || nanoseconds < kSmallestSharedJob) return false;
  unshared_nanoseconds_ += nanoseconds;
  const double earned = std::min(unshared_nanoseconds_ / kWorkPerThreadStart, real(count - 1));
  start_workers(std::min(threads_ - 1, static_cast<size_t>(earned)));
  return !workers_.empty();
}

void ThreadPool::start_workers(size_t count) {
  try {
    while (workers_.size() < count) workers_.emplace_back([this] { serve(); });
  } catch (const std::system_error&) {
    threads_ = workers_.size() + 1;  // the system allows no more threads
  }
}

void ThreadPool::serve() {
  move_to_worker_cores();
  size_t seen = 0;
  const auto posted = [&] { return generation_ != seen; };
  while (true) {
    spin_until(posted);
    std::unique_lock lock(mutex_);
    job_posted_.wait(lock, posted);
    seen = generation_;
    const std::shared_ptr<Job> job = job_;
    lock.unlock();
    if (!job) return;
    work_on(*job);
  }
}

void ThreadPool::work_on(Job& job) {
  for (size_t i = job.next++; i < job.count; i = job.next++) {
    try {
      if (!job.failed) {
        monitor_.check();
        job.task(i);
      }
    } catch (...) {
      fail(job);
    }
    if (++job.done == job.count) {
      const std::scoped_lock lock(mutex_);
      job_finished_.notify_one();
    }
  }
}

void ThreadPool::await(Job& job) {
  const auto finished = [&] { return job.finished(); };
  if (spin_until(finished)) return;
  while (!finished()) {
    try {
      monitor_.check();
    } catch (...) {
      fail(job);
    }
    std::unique_lock lock(mutex_);
    job_finished_.wait_for(lock, std::chrono::milliseconds(10), finished);
  }
}

/// Records the exception in flight. All but the time limit end the whole call, so the tasks
/// that are still running are cancelled too.
void ThreadPool::fail(Job& job) {
  const std::scoped_lock lock(mutex_);
  try {
    throw;
  } catch (const OutOfTime&) {
    if (!job.failed) job.failure = std::current_exception();
  } catch (const Cancelled&) {
    if (!job.failed) job.failure = std::current_exception();
  } catch (...) {
    job.failure = std::current_exception();
    monitor_.cancel();
  }
  job.failed = true;
}

}  // namespace fastklr
