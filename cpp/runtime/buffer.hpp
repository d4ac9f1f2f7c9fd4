#pragma once

#include <algorithm>
#include <memory>

#include "runtime/basics.hpp"

namespace fastklr {

/// Frees what `allocate_aligned` returned.
struct AlignedDelete {
  void* allocation;
  void operator()(const void* /*aligned*/) const;
};

/// Uninitialised memory on a cache-line boundary. Large blocks ask for huge pages, which
/// fault in ten times faster; no page is touched before it is used.
std::unique_ptr<void, AlignedDelete> allocate_aligned(size_t bytes);

/// An uninitialised, aligned array of plain values.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size) : memory_(allocate_aligned(size * sizeof(T))), size_(size) {}

  static Buffer zeros(size_t size) {
    Buffer buffer(size);
    std::fill_n(buffer.data(), size, T{});
    return buffer;
  }

  /// Makes room for `size` values; the contents are lost if it has to grow.
  void require(size_t size) {
    if (size <= size_) return;
    memory_.reset();
    size_ = 0;
    *this = Buffer(size);
  }

  size_t size() const { return size_; }
  T* data() { return static_cast<T*>(memory_.get()); }
  const T* data() const { return static_cast<const T*>(memory_.get()); }
  T& operator[](size_t i) { return data()[i]; }
  const T& operator[](size_t i) const { return data()[i]; }

 private:
  std::unique_ptr<void, AlignedDelete> memory_;
  size_t size_ = 0;
};

}  // namespace fastklr
