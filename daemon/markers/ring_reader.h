#pragma once

#include <memory>

#include "collectors/events/groups.h"
#include "daemon/markers/ring_budget.h"
#include "daemon/markers/tick_clock.h"
#include "profile/decode/account_reader.h"
#include "profile/decode/backdater.h"
#include "profile/decode/session.h"

namespace opstat::daemon {

using profile::Session;

// The daemon's side of a thread's ring. The program can write all of it at any moment, so this
// keeps its own size and position, and copies each marker before it looks at it.
//
// An error means that the program broke the protocol.
class RingReader : public std::enable_shared_from_this<RingReader> {
 public:
  struct Setup {
    uint32_t tid = 0;
    size_t bytes = 0;                               // of markers, at first
    const collectors::GroupPlan* groups = nullptr;  // if the thread has them
    bool after_inferences = false;
    bool resumes = false;        // it goes on where a retired ring ended
    Account* account = nullptr;  // without one it never grows
    uint64_t ticks_ahead = 0;    // of the daemon's, in a time namespace
    // Only a pooled ring has this. It gets a new owner's id as a hello has it, and returns ours.
    std::function<uint32_t(RingReader&, uint32_t own_tid, uint64_t time)> take_over{};
    size_t spare_bytes = 0;  // that it may grow to unasked, in one step
    Lease thread_lease{};
    Lease memory_lease{};
  };
  struct Seen {
    uint64_t lost_calls = 0;
    double fullness = 0;
  };

  // Of the memory for a ring that starts with so many bytes. Only the area in use has pages.
  static size_t memory_bytes(size_t first_bytes);

  RingReader(os::Mapping memory, std::shared_ptr<Session> session, Setup setup);

  // Finds out how far the program has come, and offers it a larger ring if it needs one.
  Result<Seen> look(uint64_t now);
  // Reads a cache's worth of what look() saw, once it has the catalog. It leaves the markers of a
  // thread that has taken the ring over since `owners_until` to the next look().
  Result<> read_some(const TickClock& clock, profile::Timeline& timeline,
                     uint64_t owners_until = UINT64_MAX, os::Deadline deadline = {});
  uint64_t bytes_read() const { return tail_; }
  bool has_more() const { return tail_ != head_; }
  // The time of the last marker that was read.
  uint64_t read_until() const { return read_until_; }

  // Ignores its readings from now on, and tells the thread to ask for another ring.
  void retire();
  // Frees its pages, which a pool would otherwise keep. The program must have unmapped it.
  void discard() const { memory_.discard(0, memory_bytes(setup_.bytes)); }
  bool is_retired() const { return retired_; }
  bool has_been_read() const { return tail_ > 0; }
  void note_recorded() const { __atomic_store_n(&header().recorded, own_tid_, __ATOMIC_RELEASE); }
  // For when its thread writes another ring too.
  void use_own_stream() { stream_ = setup_.tid | 1U << 31; }

  const Session* session() const { return session_.get(); }
  bool is_pooled() const { return setup_.take_over != nullptr; }
  size_t bytes() const { return size_; }
  const Lease& thread_lease() const { return setup_.thread_lease; }
  uint32_t tid() const { return setup_.tid; }
  // An opstat_read_by.
  uint64_t read_by() const;

 private:
  opstat_ring& header() const { return memory_.header<opstat_ring>(); }
  // Reads the begins and ends that come next and have nothing more. Returns how many.
  size_t read_bare(const TickClock& clock, uint64_t now, size_t most,
                   profile::Timeline::Stream& stream);
  Result<> read_any(opstat_marker marker, const uint64_t* rest, uint64_t before,
                    profile::Timeline& timeline, profile::Timeline::Stream& stream);
  void change_owner(uint32_t own_tid);
  size_t most_unasked_bytes() const;
  void offer_more();
  Result<> move_to_larger_area(uint32_t bytes);

  os::Mapping memory_;
  std::shared_ptr<Session> session_;
  Setup setup_;
  uint32_t own_tid_ = 0;
  uint32_t stream_;
  bool retired_ = false;
  profile::Reading reading_;
  profile::Backdater backdater_;
  profile::AccountReader accounts_;
  // Of the last usage or account: where it ends, and the time of the marker before it.
  std::pair<uint64_t, uint64_t> last_usage_;

  size_t area_ = OPSTAT_HEADER_BYTES;  // where in the memory the markers are
  uint64_t size_;
  uint64_t offered_ = 0;
  Lease offered_lease_;
  std::pair<uint64_t, uint64_t> lap_start_;  // a position and its time

  uint64_t head_ = 0;
  uint64_t tail_ = 0;
  uint64_t read_until_ = 0;
  uint64_t lost_calls_ = 0;
  int64_t more_by_register_ = 0;  // than by read(), of the calls' markers
};

}  // namespace opstat::daemon
