#pragma once

#include <unordered_map>

#include "collectors/perf/fault_rate.h"
#include "collectors/perf/opener.h"
#include "collectors/perf/record.h"
#include "collectors/perf/record_ring.h"

namespace opstat::collectors {

// The kernel's records of a process's faults, switches, threads and code: one ring for each CPU.
// Its events are inherited, so a new thread is covered from its first instruction.
class Tracer {
 public:
  struct Options {
    uint32_t pid = 0;
    bool launched = false;  // start at its exec, and follow its children
    bool faults = false;
    bool adaptive = false;  // while faults are many, a record stands for many
    uint32_t timer_ns = 0;  // between two samples of where a thread is, if there are to be any
    bool doorbell = false;  // wake the reader for each new thread
    size_t ring_bytes = 0;  // a power of two; less is taken if the kernel refuses so much

    bool operator==(const Options&) const = default;
  };
  using Consumer = std::function<void(uint32_t cpu, const Record&)>;

  // It goes on thinning faults as the one that it `replaces` does. Else it starts with that, since
  // programs start with many.
  static Result<Tracer> open(EventOpener& opener, const Options& options,
                             const Tracer* replaces = nullptr);

  // A ring that overflowed ends with a kLossBegin and a kLossEnd, and a kThinning tells when
  // thins_faults() changed. Returns how full the fullest was.
  double drain(const Consumer& consume);

  bool thins_faults() const { return options_.adaptive && fault_rate_.thins(); }

  // Each signals, edge-triggered, when there is reason to drain.
  std::vector<int> wakers() const;

 private:
  struct Ring {
    int cpu = 0;
    RecordRing records;
    uint64_t last_time = 0;
  };

  Result<> open_thread(EventOpener& opener, const Options& options, uint32_t tid);
  Result<> open_event(EventOpener& opener, const OpenRequest& request, size_t ring_bytes,
                      std::vector<Ring>& rings);

  void interpret(Record& record);
  void adapt(const Consumer& consume);

  Options options_;
  FaultRate fault_rate_;
  // For each thread and CPU, one for every fault and one for some. Only one kind is enabled.
  std::vector<std::pair<int, int>> fault_events_;
  // By id, the events whose samples are not of a single fault.
  std::unordered_map<uint64_t, OpenRequest::Purpose> purposes_;
  std::vector<int> cpus_;
  std::vector<Ring> rings_;
  std::vector<Ring> doorbells_;
  std::vector<os::Fd> events_;
};

}  // namespace opstat::collectors
