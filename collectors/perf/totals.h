#pragma once

#include "collectors/perf/each_thread.h"
#include "collectors/perf/opener.h"

namespace opstat::collectors {

// The kernel's own count of a process's faults and CPU time, over all its threads from now on.
// Whatever the records miss shows up against it.
class Totals {
 public:
  struct Values {
    uint64_t faults = 0;
    uint64_t cpu_ns = 0;
  };

  Totals(uint32_t pid, bool from_exec) : threads_(pid), from_exec_(from_exec) {}

  // With many threads it takes several calls, and returns nothing until the last. It counts from
  // then.
  std::optional<Result<>> open(EventOpener& opener);

  Values read() const;

  // Of the threads that it was opened on: those on a CPU right now, as no record will say.
  std::vector<uint32_t> threads_on_cpu() const;

 private:
  EachThread threads_;
  bool from_exec_;
  std::vector<std::pair<uint32_t, os::Fd>> counters_;
};

}  // namespace opstat::collectors
