#pragma once

#include <opstat/abi.h>

#include <vector>

#include "os/clock.h"
#include "os/mapping.h"
#include "profile/names.h"

namespace opstat::profile {

// The reader's side of a program's session: the catalog, and what its markers mean.
class Session {
 public:
  struct Meaning {
    OpId op = kOtherOp;
    LabelId label = kNoLabel;  // a shape or a phase
  };

  static constexpr size_t kBytes = size_t{OPSTAT_HEADER_BYTES} + OPSTAT_CATALOG_BYTES;

  Session(os::Mapping memory, Names& names) : memory_(std::move(memory)), names_(names) {}

  // Takes in the entries that are new, and returns whether it came to their end. An error means
  // that the program broke the protocol.
  Result<bool> read_catalog(os::Deadline deadline = {});

  // From the entries that read_catalog has seen. Returns nothing for a kind of marker that is newer
  // than this program. Of a start, a span, work or usage, the caller adds what follows the marker.
  std::optional<Input> decode(opstat_marker marker, uint64_t time, uint32_t tid);

  // That of a begin or an end is all that they have.
  Meaning meaning(uint32_t handle) {
    return handle - 1 < meanings_.size() ? meanings_[handle - 1] : unknown(handle);
  }
  // Of the handles from 1 that it knows, until the next read_catalog().
  std::span<const Meaning> meanings() const { return meanings_; }

  void set_series_epoch(uint32_t epoch) { set(header().series_epoch, epoch); }
  void set_every(uint32_t inferences) { set(header().every, inferences); }
  // Takes opstat_new_threads_flags.
  void set_new_threads(uint32_t flags) { set(header().new_threads, flags); }
  void set_pool_limits(uint32_t rings, uint32_t bytes) {
    set(header().most_pooled_rings, rings);
    set(header().most_pooled_bytes, bytes);
  }
  // The threads whose clocks the program is to read, as far as there is room.
  void set_workers(std::span<const uint32_t> tids);
  bool has_worker(uint64_t tid) const { return tid && std::ranges::count(workers_, tid) > 0; }
  void set_parked(bool parked) { set(header().parked, parked); }
  uint64_t rings_taken() const { return __atomic_load_n(&header().rings_taken, __ATOMIC_RELAXED); }
  // Since the last call.
  uint64_t take_lost_calls();
  bool catalog_overflowed() const;

 private:
  opstat_session& header() const { return memory_.header<opstat_session>(); }
  static void set(uint32_t& field, uint32_t value);
  Meaning unknown(uint32_t handle);
  void add_handle(Meaning made);
  Result<> read_entry(const opstat_entry& entry, std::string_view texts);

  os::Mapping memory_;
  Names& names_;
  uint64_t read_bytes_ = 0;
  uint64_t lost_calls_ = 0;
  uint32_t handles_ = 0;
  std::array<uint32_t, OPSTAT_MAX_WORKERS> workers_{};
  std::vector<Meaning> meanings_;  // of the first of them, as far as the names' budget goes
};

// How much a counter that the program writes has risen above `seen`, which it updates.
uint64_t take_rise(const uint64_t& shared, uint64_t& seen);

}  // namespace opstat::profile
