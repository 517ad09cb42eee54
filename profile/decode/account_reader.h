// Turns one thread's ACCOUNT markers into inputs.
//
// An idle worker's account says only how much CPU time it has used since it became idle, and its
// caller may have run many ops by then. A pool's thread spins and then sleeps, so that time is laid
// at the start of the idle stretch, where each of those ops gets its part.
#pragma once

#include "profile/attribute/timeline.h"
#include "profile/decode/session.h"

namespace opstat::profile {

class AccountReader {
 public:
  // For each of the thread's other markers that is not a begin or an end.
  void note(const Input& marker) {
    idle_since_ = marker.kind == InputKind::kIdle ? std::optional(marker.time) : std::nullopt;
  }
  // `words` are the two or more that follow the marker, which is at `time` on thread `tid`.
  void take(opstat_marker marker, std::span<const uint64_t> words, uint64_t time, uint32_t tid,
            const Session& session, Timeline& timeline, Timeline::Stream& stream);

 private:
  std::optional<uint64_t> idle_since_;
  uint64_t cpu_ns_ = 0;
  uint32_t marker_ns_ = 0;
};

}  // namespace opstat::profile
