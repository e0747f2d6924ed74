#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/index.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace linreg {

// As NumPy does for its arrays: faulting in a large matrix by small pages takes longer than filling
// it.
inline void prefer_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t bytes) {
#ifdef __linux__
  constexpr std::size_t kPage = 4096;
  if (bytes < 1024 * kPage) return;
  const std::size_t skipped = kPage - reinterpret_cast<std::uintptr_t>(start) % kPage;
  madvise(static_cast<char*>(start) + skipped, bytes - skipped, MADV_HUGEPAGE);
#endif
}

// A std::vector of zeros, with signed sizes and indices.
template <class T>
class Vector : public std::vector<T> {
 public:
  explicit Vector(Index size) : std::vector<T>(static_cast<std::size_t>(size)) {}
  T& operator[](Index i) { return this->data()[i]; }
  const T& operator[](Index i) const { return this->data()[i]; }
};

// Uninitialised work space, aligned for any vector type. Small sizes live on the stack, so a tiny
// fit never calls the allocator.
template <class T, Index kOnStack = 128>
class Buffer {
 public:
  explicit Buffer(Index size) : size_(size), data_(stack_) {
    if (size <= kOnStack) return;
    heap_.reset(new char[static_cast<std::size_t>(size) * sizeof(T) + kAlignment]);
    prefer_huge_pages(heap_.get(), static_cast<std::size_t>(size) * sizeof(T));
    const auto misalignment = reinterpret_cast<std::uintptr_t>(heap_.get()) % kAlignment;
    data_ = reinterpret_cast<T*>(heap_.get() + kAlignment - misalignment);
  }
  Buffer(Index size, T value) : Buffer(size) { fill(value); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  void fill(T value) { std::fill_n(data_, size_, value); }
  Index size() const { return size_; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T& operator[](Index i) { return data_[i]; }
  const T& operator[](Index i) const { return data_[i]; }

 private:
  static constexpr std::size_t kAlignment = 64;
  alignas(kAlignment) T stack_[kOnStack];
  Index size_;
  T* data_;
  std::unique_ptr<char[]> heap_;
};

}  // namespace linreg
