// The events that write one of the kernel's rings of records: a CPU's, or a thread's.
#pragma once

#include "collectors/perf/opener.h"
#include "collectors/perf/record.h"
#include "collectors/perf/record_ring.h"

namespace opstat::collectors {

struct TraceOptions {
  uint32_t pid = 0;
  bool launched = false;  // start at its exec, and follow its children
  bool faults = false;
  bool adaptive = false;  // while faults are many, a record stands for many
  uint32_t timer_ns = 0;  // between two samples of where a thread is, if there are to be any
  bool doorbell = false;  // wake the reader for each new thread

  bool operator==(const TraceOptions&) const = default;
};

class Tap {
 public:
  struct Setup {
    TraceOptions options;
    int cpu = -1;  // then its events are inherited; with -1 they are of one thread, on any CPU
    size_t ring_bytes = 0;
    uint32_t fault_period = 0;
    bool from_exec = false;
  };
  using Consumer = std::function<void(const Record&)>;

  explicit Tap(const Setup& setup) : setup_(setup) {}

  // Opens the thread's events, which are stopped until enable() or the exec.
  Result<> add_thread(EventOpener& opener, uint32_t tid);
  void enable(bool thins) const;
  void set_thinning(bool thins) const;
  void set_doorbell(bool rings) const;
  // Of one thread's: whether it has been on a CPU since it was enabled.
  bool has_run() const;

  // The amount of a sample is its faults or its time.
  RecordRing::Drained drain(const Consumer& consume);
  uint64_t last_time() const { return last_time_; }
  size_t ring_bytes() const { return setup_.ring_bytes; }
  // Each signals, edge-triggered, when there is reason to drain.
  std::vector<int> wakers() const;

 private:
  using Purpose = OpenRequest::Purpose;
  struct Event {
    os::Fd fd;
    Purpose purpose = Purpose::kRecords;
    uint64_t id = 0;
  };

  Result<> open(EventOpener& opener, const OpenRequest& request);
  void interpret(Record& record) const;

  Setup setup_;
  std::vector<Event> events_;
  std::optional<RecordRing> records_;
  std::optional<RecordRing> doorbell_;
  uint64_t last_time_ = 0;
};

}  // namespace opstat::collectors
