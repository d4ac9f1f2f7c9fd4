#include "runtime/buffer.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace fastklr {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20U;

}  // namespace

void AlignedDelete::operator()(const void* /*aligned*/) const { ::operator delete(allocation); }

// Aligned by hand: glibc's aligned allocation bypasses its per-thread cache of small blocks.
std::unique_ptr<void, AlignedDelete> allocate_aligned(size_t bytes) {
  const bool huge = bytes >= 2 * kHugePage;
  const size_t alignment = huge ? kHugePage : kCacheLine;
  size_t space = bytes + alignment;
  void* allocation = ::operator new(space);
  void* aligned = allocation;
  std::align(alignment, bytes, aligned, space);
#ifdef __linux__
  if (huge) madvise(aligned, bytes, MADV_HUGEPAGE);
#endif
  return {aligned, AlignedDelete{allocation}};
}

}  // namespace fastklr
