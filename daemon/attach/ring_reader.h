#pragma once

#include <memory>

#include "collectors/events/groups.h"
#include "daemon/attach/tick_clock.h"
#include "profile/attribute/timeline.h"
#include "profile/decode/session.h"

namespace opstat::daemon {

using profile::Session;

// The daemon's side of a thread's ring. The program can write all of it at any moment, so this
// keeps its own size and position, and copies each marker before it looks at it.
class RingReader {
 public:
  struct Setup {
    uint32_t tid = 0;
    const collectors::GroupPlan* groups = nullptr;  // if the thread has them
    bool after_iterations = false;
  };
  struct Drained {
    uint64_t markers = 0;
    uint64_t lost_calls = 0;
    double fullness = 0;
  };

  // Of the memory for a ring with so many bytes of markers.
  static size_t memory_bytes(size_t marker_bytes) {
    return OPSTAT_HEADER_BYTES + marker_bytes + OPSTAT_MAX_MARKER_BYTES;
  }

  RingReader(os::Mapping memory, std::shared_ptr<Session> session, Setup setup)
      : memory_(std::move(memory)),
        size_(memory_.size() - memory_bytes(0)),
        session_(std::move(session)),
        setup_(setup) {}

  // An error means that the program broke the protocol.
  Result<Drained> drain(const TickClock& clock, profile::Timeline& timeline);

  uint64_t read_by() const { return __atomic_load_n(&header().read_by, __ATOMIC_RELAXED); }

 private:
  opstat_ring& header() const { return memory_.header<opstat_ring>(); }

  os::Mapping memory_;
  uint64_t size_;
  std::shared_ptr<Session> session_;
  Setup setup_;
  uint64_t tail_ = 0;
  uint64_t lost_calls_ = 0;
};

}  // namespace opstat::daemon
