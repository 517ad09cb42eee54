// The markers of a thread pool's parallel region, whichever library the pool is from.
//
// A pool's adapter makes a Region on the thread that starts one, and runs each thread's part
// through take_part. A worker then helps the caller's open call during its part, and is idle until
// its next part. The caller waits from the end of its own part until the Region is destroyed.
#pragma once

#include <opstat/adapter.h>

#include <utility>

namespace opstat::adapters {

// For a runtime whose ops run inside one region: each worker calls these around its part.
struct WorkerHooks {
  void (*enter)(const void* context) = nullptr;
  void (*leave)() = nullptr;
  const void* context = nullptr;
};

class Region {
 public:
  Region() = default;
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() {
    if (marked()) opstat_wait_end();
  }

  // For the regions that this thread starts from now on. Returns the hooks that it had before.
  static WorkerHooks set_worker_hooks(WorkerHooks hooks) {
    return std::exchange(this_thread.hooks, hooks);
  }

  // On each thread of the team, the caller included.
  template <typename Body>
  void take_part(Body&& body) const {
    if (&this_thread == caller_) {
      body();
      if (marked()) opstat_wait_begin();  // for the workers
      return;
    }
    if (std::exchange(this_thread.idle, marked()) && !marked()) opstat_idle_end();
    opstat_help_begin(call_);
    if (hooks_.enter) hooks_.enter(hooks_.context);
    body();
    if (hooks_.leave) hooks_.leave();
    opstat_help_end(call_);
    if (marked()) opstat_idle_begin();
  }

 private:
  struct Thread {
    WorkerHooks hooks;
    bool idle;
  };
  static inline thread_local constinit Thread this_thread{{}, false};

  bool marked() const { return call_ || hooks_.enter; }

  const Thread* caller_ = &this_thread;
  opstat_call call_ = opstat_current();
  WorkerHooks hooks_ = this_thread.hooks;
};

}  // namespace opstat::adapters
