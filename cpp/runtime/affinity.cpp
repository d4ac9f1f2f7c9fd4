#include "runtime/affinity.hpp"

#include <array>
#include <atomic>
#include <cstdint>

#ifdef __linux__
#include <sched.h>
#endif

namespace fastklr {
namespace {

constexpr std::size_t kWords = 64;  // of 64 cores each

// A mutex could be left locked by a fork.
std::array<std::atomic<std::uint64_t>, kWords> worker_mask;

}  // namespace

void set_worker_cores(const std::vector<std::size_t>& cores) {
  std::array<std::uint64_t, kWords> mask{};
  for (const std::size_t core : cores) {
    if (core / 64 < kWords) mask[core / 64] |= std::uint64_t{1} << (core % 64);
  }
  for (std::size_t i = 0; i < kWords; ++i) worker_mask[i].store(mask[i], std::memory_order_relaxed);
}

void move_to_worker_cores() {
#ifdef __linux__
  std::array<std::uint64_t, kWords> mask{};
  for (std::size_t i = 0; i < kWords; ++i) mask[i] = worker_mask[i].load(std::memory_order_relaxed);
  // The system refuses a mask without a usable core, and the thread then stays where it is.
  sched_setaffinity(0, sizeof(mask), reinterpret_cast<const cpu_set_t*>(mask.data()));
#endif
}

}  // namespace fastklr
