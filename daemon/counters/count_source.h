// One of the places that a process's inputs come from: the rings of its markers, the groups of its
// threads, the kernel's records, or what takes their place. A process treats them all alike.
#pragma once

#include "os/clock.h"
#include "profile/counts.h"

namespace opstat::v1 {
class Process;
}

namespace opstat::daemon {

// The counters' own readings by event, against which the inputs are balanced.
struct SourceTotals {
  profile::Counts counted;             // since the event began to be counted
  profile::Counts of_marking_threads;  // the part from living threads that read at their markers
  profile::Counts throttled;           // a guess of what the counters themselves have missed
};

class CountSource {
 public:
  virtual ~CountSource() = default;

  // `from_exec` is for a process that is held before its exec.
  virtual void start(bool /*from_exec*/) {}
  // Moves what has happened up to `now` into the profile's timeline. Returns false if the deadline
  // has stopped it, and is then to be called again with the same time.
  virtual bool drain(uint64_t /*now*/, os::Deadline /*deadline*/) { return true; }
  virtual void read_totals(SourceTotals& /*totals*/) {}
  // Adds its caveats to a report, which has the `available` events.
  virtual void describe(profile::EventMask available, v1::Process& out) const = 0;
  // Lets go of all that it holds of the process. It can still be read and described.
  virtual void close() {}
};

}  // namespace opstat::daemon
