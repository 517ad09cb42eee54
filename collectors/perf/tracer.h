#pragma once

#include "collectors/perf/opener.h"
#include "collectors/perf/record.h"
#include "collectors/perf/record_ring.h"

namespace opstat::collectors {

// The kernel's records of a process's faults, switches and threads: one ring for each CPU. Its
// events are inherited, so a new thread is covered from its first instruction.
class Tracer {
 public:
  struct Options {
    uint32_t pid = 0;
    bool launched = false;  // start at its exec, and follow its children
    bool faults = false;
    bool doorbell = false;  // wake the reader for each new thread
    size_t ring_bytes = 0;  // a power of two; less is taken if the kernel refuses so much
  };
  using Consumer = std::function<void(uint32_t cpu, const Record&)>;

  static Result<Tracer> open(EventOpener& opener, const Options& options);

  // A ring that overflowed ends with a kLossBegin and a kLossEnd. Returns how full the fullest was.
  double drain(const Consumer& consume);

  // Each signals, edge-triggered, when there is reason to drain.
  std::vector<int> wakers() const;
  size_t locked_bytes() const;

 private:
  struct Ring {
    int cpu = 0;
    RecordRing records;
    uint64_t last_time = 0;
  };

  Result<> open_thread(EventOpener& opener, const Options& options, uint32_t tid);
  Result<> open_event(EventOpener& opener, const OpenRequest& request, size_t ring_bytes,
                      std::vector<Ring>& rings);

  std::vector<int> cpus_;
  std::vector<Ring> rings_;
  std::vector<Ring> doorbells_;
  std::vector<os::Fd> events_;
};

}  // namespace opstat::collectors
