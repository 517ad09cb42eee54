// The kernel's records of a process's faults, switches, threads and code.
//
// Inherited events cover a thread from its first instruction, but there must be some for each CPU,
// and the kernel copies them all for each new thread: 33 times its plain cost at 64 CPUs. So they
// are only for small machines. Elsewhere each thread has events of its own, which cost the same on
// any machine, but begin only when follow() is called for it.
#pragma once

#include <map>

#include "collectors/perf/fault_rate.h"
#include "collectors/perf/tap.h"

namespace opstat::collectors {

class Tracer {
 public:
  struct Setup {
    TraceOptions options;
    bool by_thread = false;
    size_t ring_bytes = 0;  // a power of two; less is taken if the kernel refuses so much
    // Has the reader woken by a descriptor, for as long as the result lives.
    std::function<std::shared_ptr<void>(int fd)> watch;
    // By thread, it opens even if there is no room to follow a thread yet.
    bool waits_for_room = false;
  };
  // Records come in time order for each `ring`.
  using Consumer = std::function<void(uint32_t ring, const Record&)>;
  struct Pass {
    uint32_t next_ring = 0;
    double fullest = 0;
  };

  // It goes on thinning faults as the one that it `replaces` does. Else it starts with that, since
  // programs start with many. By thread, it follows none at first but that of a launched command.
  static Result<Tracer> open(EventOpener& opener, Setup setup, const Tracer* replaces = nullptr);

  bool is_by_thread() const { return setup_.by_thread; }
  bool follows(uint32_t tid) const { return rings_.contains(tid); }
  // `verify` is asked before the events begin. Returns whether the thread was on a CPU, which no
  // record will say.
  Result<bool> follow(uint32_t tid, const std::function<bool()>& verify);
  // While threads come and go fast, those that start them stop waking the reader.
  void set_quiet(bool quiet);

  // Goes on with the pass, and returns whether that is at its end. A ring that overflowed ends with
  // a kLossBegin and a kLossEnd, and a kThinning tells when thins_faults() changed.
  bool drain(const Consumer& consume, Pass& pass, os::Deadline deadline = {});

  bool thins_faults() const { return setup_.options.adaptive && fault_rate_.thins(); }
  // After this, any thread may destroy it.
  void stop_watching();

 private:
  struct Ring {
    Tap tap;
    std::vector<std::shared_ptr<void>> watches{};
    uint32_t stream = 0;
    bool is_quiet = false;
  };

  Tracer(EventOpener& opener, Setup setup, FaultRate fault_rate)
      : opener_(&opener), setup_(std::move(setup)), fault_rate_(fault_rate) {}

  Result<> open_for_cpus();
  Result<Ring> open_thread(uint32_t tid, size_t ring_bytes, bool from_exec);
  void keep(uint32_t key, Ring ring);
  // Returns false if its thread has ended.
  bool drain_ring(Ring& ring, uint32_t& tid, const Consumer& consume, Pass& pass);
  bool enlarge(Ring& ring, uint32_t tid);
  void adapt(const Consumer& consume);

  EventOpener* opener_;
  Setup setup_;
  FaultRate fault_rate_;
  std::map<uint32_t, Ring> rings_;  // by thread, or by the CPU's place in the list
  bool is_quiet_ = false;
};

}  // namespace opstat::collectors
