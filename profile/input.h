// What a profile is made from: markers, readings and the kernel's records.
#pragma once

#include <optional>
#include <vector>

#include "profile/counts.h"

namespace opstat::profile {

// Indices into Names.
using OpId = uint32_t;
using LabelId = uint32_t;

// A thread's group of counters, at one moment.
struct Reading {
  Reading& operator+=(const Reading& other) {
    enabled_ns += other.enabled_ns;
    running_ns += other.running_ns;
    values += other.values;
    return *this;
  }

  uint64_t enabled_ns = 0;
  uint64_t running_ns = 0;
  Counts values;  // in the group's order
};

enum class InputKind : uint8_t {
  // Markers, with their arguments. They are those of <opstat/abi.h>.
  kBegin,           // the op; its shape
  kEnd,             // the op
  kHelpBegin,       // a ticket
  kHelpEnd,         //
  kTicket,          // a ticket
  kPhase,           // a label
  kIterationBegin,  // 0 for the process's first
  kIterationEnd,    //
  kStart,           // the calls that are open already; whether an iteration may be
  kGap,             //
  kResume,          // the earlier calls that ended in the gap; those that it left open

  // From the kernel.
  kFault,
  kSwitchIn,
  kSwitchOut,
  kThreadStart,
  kThreadExit,  // may have the thread's last reading
  kExec,
  kLossBegin,     // from here on, records may be missing
  kLossEnd,       //
  kMaybeRunning,  // after a loss: the thread may be on a CPU, with no record that says so
};

struct Input {
  uint64_t time = 0;
  uint32_t tid = 0;
  InputKind kind{};
  uint32_t first = 0;
  uint32_t second = 0;
};

// Where each of a process's events gets its counts.
struct EventLayout {
  size_t count = 0;
  std::optional<size_t> faults;    // from fault records
  std::optional<size_t> cpu_time;  // from switch records
  std::vector<size_t> group;       // from readings, in their order
};

}  // namespace opstat::profile
