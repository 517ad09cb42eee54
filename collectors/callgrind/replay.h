// Turns what Callgrind dumped for one process into a profile's inputs.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "collectors/events/event.h"
#include "profile/attribute/timeline.h"
#include "profile/decode/session.h"

namespace opstat::collectors {

class CallgrindReplay {
 public:
  struct Target {
    profile::Timeline& timeline;
    profile::Session* session = nullptr;  // if the process had markers
    std::function<void(uint32_t tid)> on_marking_thread;
    std::function<void(uint64_t time)> on_progress;  // all up to then is in the timeline
  };

  // Marks the events that cannot be simulated, and says how the others get their counts.
  static profile::EventLayout plan(std::vector<Event>& events);

  CallgrindReplay(const std::vector<Event>& events, uint64_t start_ns, Target target)
      : events_(events), target_(std::move(target)), now_(start_ns) {}

  Result<> read(const std::string& path);

  const std::string& command() const { return command_; }
  // Such as "32768 B, 64 B, 8-way associative", by Callgrind's names: I1, D1 and LL.
  const std::map<std::string, std::string>& caches() const { return caches_; }
  // Threads are numbered from 1, in the order in which they appear.
  uint32_t threads() const { return last_tid_; }
  uint64_t inferences() const { return inferences_; }  // that have begun since the load

 private:
  struct Thread {
    uint32_t tid = 0;
    bool marks = false;
    profile::Reading reading;
  };

  // A thread that marks before the simulation starts has this plus the kernel's id as its slot.
  static constexpr uint64_t kEarlySlots = uint64_t{1} << 32;

  void read_line(std::string_view line);
  void take_slot(uint64_t kernels_id);
  void add_counts(std::string_view totals);
  void end_dump();
  void push(profile::Input input, const profile::Reading* reading = nullptr);

  const std::vector<Event>& events_;
  Target target_;
  uint64_t now_;
  std::string command_;
  std::map<std::string, std::string> caches_;
  uint64_t line_bytes_ = 0;  // of the last level
  std::vector<std::string> columns_;
  std::string dump_;  // its number; a dump has one part for each thread
  std::string trigger_;
  uint64_t slot_ = 0;                   // Callgrind's number for the part's thread
  std::map<uint64_t, Thread> threads_;  // by slot
  std::map<uint64_t, uint64_t> slots_;  // by the kernel's id, for those that mark
  uint32_t last_tid_ = 0;
  uint64_t inferences_ = 0;
};

}  // namespace opstat::collectors
