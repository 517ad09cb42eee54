// Marks the calls of which the kernel's records have missed over 2% of the CPU time.
//
// The records of a switch leave out a microsecond or two. That matters to an op that hands tasks of
// a few microseconds to a sleeping pool, and not to one that is preempted now and then, or that is
// mostly asleep. So switches are judged over an op's recent calls, and not call by call.
#pragma once

#include "profile/attribute/call_stack.h"
#include "profile/attribute/context.h"

namespace opstat::profile {

class UnseenTime {
 public:
  explicit UnseenTime(const Context& context) : context_(context) {}

  // Just before the frame is closed.
  void judge(Frame& frame, uint64_t end_ns) {
    if (!context_.layout.cpu_time || !frame.known()) return;
    Call& call = frame.call;
    const uint64_t cpu_ns = call.self[*context_.layout.cpu_time];
    if (frame.unseen_ns * kShare > cpu_ns)
      call.partial |= context_.cpu_time_event() | context_.layout.group;
    if (!frame.switches) return;

    if (call.site.op >= of_ops_.size()) of_ops_.resize(call.site.op + 1);
    Recent& recent = of_ops_[call.site.op];
    const uint64_t own_ns = minus_or_zero(end_ns, call.begin_ns + call.nested_wall_ns);
    const unsigned fade = recent.switches > 16 * kTellingSwitches ? 1 : 0;
    recent = {(recent.switches >> fade) + frame.switches, (recent.cpu_ns >> fade) + cpu_ns,
              (recent.wall_ns >> fade) + own_ns};
    // On a busy machine, an op that waits for a CPU would pass for one that sleeps.
    const bool is_busy = 4 * recent.cpu_ns >= recent.wall_ns || frame.switches >= kTellingSwitches;
    if (recent.switches >= kTellingSwitches && is_busy &&
        recent.switches * kSwitchNs * kShare > recent.cpu_ns)
      call.partial |= context_.cpu_time_event();
  }

 private:
  static constexpr uint64_t kShare = 50;
  static constexpr uint64_t kSwitchNs = 1500;
  static constexpr uint64_t kTellingSwitches = 200;

  // Of the calls with any switch.
  struct Recent {
    uint64_t switches = 0;
    uint64_t cpu_ns = 0;
    uint64_t wall_ns = 0;
  };

  const Context& context_;
  std::vector<Recent> of_ops_;
};

}  // namespace opstat::profile
