// How large a user's rings are.
#pragma once

#include <algorithm>

#include "daemon/trust/account.h"

namespace opstat::daemon {

inline constexpr size_t kLargestRing = size_t{16} << 20;
// That a pooled ring may grow to without an offer, so that it outlasts a daemon that is held up.
inline constexpr uint32_t kLargestUnaskedRing = 2 << 20;

// The rest of the limit is for giving every thread a small one.
inline bool lets_rings_grow(const Account& account, size_t bytes) {
  return account.used(Resource::kRingMemory) + bytes <=
         std::min(size_t{192} << 20, account.most(Resource::kRingMemory) / 2);
}

// The first threads of a process to mark tend to be the busy ones. A launched command is one of
// few, and may be over before a ring could grow.
inline size_t first_ring_bytes(const Account& account, size_t earlier_rings, bool launched) {
  constexpr size_t kLeast = size_t{64} << 10;
  size_t bytes = size_t{earlier_rings < 2 ? 1024U : 128U} << 10;
  if (account.used(Resource::kRingMemory) >= size_t{16} << 20) bytes = kLeast;
  if (launched && earlier_rings < 32) bytes = size_t{earlier_rings < 2 ? 4U : 1U} << 20;
  return lets_rings_grow(account, bytes) ? bytes : kLeast;
}

// What such a ring may grow to while the daemon is held up, and so cannot make an offer.
inline size_t spare_ring_bytes(const Account& account, size_t bytes, bool launched) {
  const bool is_one_step = 4 * bytes == kLargestRing;
  return launched && is_one_step && lets_rings_grow(account, kLargestRing) ? kLargestRing : 0;
}

}  // namespace opstat::daemon
