// Which of the wanted events can be counted here, and how.
#pragma once

#include "collectors/events/groups.h"
#include "collectors/perf/opener.h"
#include "daemon/counters/options.h"

namespace opstat::daemon {

struct Plan {
  // Tries the events on the calling thread. Where the kernel's `records` cannot be had,
  // faults and CPU time are read at the markers: from counters like any other event, or from the
  // threads' own accounts if Linux refuses counters too.
  static Plan make(const CountingOptions& options, collectors::EventOpener& opener,
                   const Result<>& records);

  // Whether any event needs a group on each thread, even with the kernel's records.
  static bool needs_groups(const CountingOptions& options);

  bool is_off() const { return options.mode == Mode::kOff; }
  bool is_refused() const { return !records && collectors::is_refusal(records.error()); }
  bool has_groups() const { return !groups.groups.empty(); }

  CountingOptions options;  // each event with the reason, if it is unavailable
  profile::EventLayout layout;
  collectors::GroupPlan groups;
  // Of the groups' events, for sharing out the samples: those that count misses, and those that
  // opstat has no name for, which only somebody with a question about them would ask for.
  profile::EventMask misses = 0;
  profile::EventMask special = 0;
  bool by_register = false;  // the groups may be read by rdpmc or mrs
  Result<> records;
};

}  // namespace opstat::daemon
