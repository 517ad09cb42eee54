#pragma once

#include <memory>

namespace opstat::daemon {

// The memory of all threads' rings. Every thread gets one; the budget only decides how large.
class RingBudget {
 public:
  static constexpr size_t kLargestRing = size_t{16} << 20;

  // Gives its bytes back when it is destroyed.
  using Lease = std::shared_ptr<void>;

  Lease take(size_t bytes) {
    used_ += bytes;
    return {nullptr, [this, bytes](void*) { used_ -= bytes; }};
  }
  bool lets_grow_by(size_t bytes) const { return used_ + bytes <= size_t{192} << 20; }

  // The first threads of a process to mark tend to be the busy ones. A launched command is one of
  // few, and may be over before a ring could grow.
  size_t first_bytes(size_t earlier_rings, bool launched) const {
    if (launched && earlier_rings < 32) return size_t{earlier_rings < 2 ? 4U : 1U} << 20;
    if (used_ >= size_t{16} << 20) return size_t{64} << 10;
    return size_t{earlier_rings < 2 ? 1024U : 128U} << 10;
  }

 private:
  size_t used_ = 0;
};

}  // namespace opstat::daemon
