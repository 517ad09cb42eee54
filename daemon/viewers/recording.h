// One capture under way: of a launched family, of a running process, or of a flight recorder.
#pragma once

#include "daemon/processes/family.h"
#include "opstat/v1/capture.pb.h"
#include "profile/capture/recorder.h"

namespace opstat::daemon {

// The records that a recording has ready, which another thread then sends.
struct RecordBatch {
  struct Places {
    uint32_t process = 0;
    collectors::AddressSpace::Places all;
    std::vector<profile::CodeId> wanted;
  };

  // Does the rest, which may take seconds.
  profile::Records finish();

  profile::Records records;
  // Each makes the records that belong before the one with that index.
  std::multimap<size_t, std::function<void(profile::Records&)>> later;
  std::multimap<size_t, Places> places;
  bool last = false;
  uint64_t wait_ns = 0;  // until the next is due
};

class Recording {
 public:
  struct Options {
    profile::ViewerId id = 0;
    uint64_t start_ns = 0;
    profile::Bounds bounds{};
    uint64_t duration_ns = 0;
    std::shared_ptr<profile::Backlog> backlog{};
    std::shared_ptr<Family> family{};  // if it is of a launched one
    std::vector<collectors::Event> events{};
    std::vector<profile::Caveat> caveats{};
  };

  explicit Recording(Options options);
  ~Recording();
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  const Family* family() const { return options_.family.get(); }
  // From now on.
  void add(const std::shared_ptr<Process>& process);
  // What its flight recorder has since the recording's start. The recording must then be stopped.
  void add_past(const std::shared_ptr<Process>& process);

  void ask_to_stop() { stop_ns_ = 0; }
  bool is_due_to_stop(uint64_t now);
  // The profiles must have caught up to `now`.
  void stop(uint64_t now);

  void take(uint64_t now, RecordBatch& out);

 private:
  struct Track {
    std::shared_ptr<Process> process;
    std::unique_ptr<profile::Recorder> recorder;  // until its last records are written
    // Whose context it gets, unless the counters were not read when it began.
    std::optional<profile::ViewerId> viewer;
    uint64_t next_state_ns = 0;
  };

  Track& add_track(const std::shared_ptr<Process>& process, uint64_t start_ns);
  void write(uint32_t number, Track& track, uint64_t now, RecordBatch& out);
  void write_state(const Track& track, uint64_t now, bool last, RecordBatch& out) const;
  void forget_some(RecordBatch& out);

  Options options_;
  std::map<uint32_t, Track> tracks_;
  uint32_t next_number_ = 0;
  bool has_begun_ = false;
  std::optional<uint64_t> stop_ns_;
  bool stopped_ = false;
  uint64_t next_naming_ns_;
};

}  // namespace opstat::daemon
