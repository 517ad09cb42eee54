// What a profile is made from: markers, readings and the kernel's records.
#pragma once

#include <functional>
#include <optional>

#include "profile/counts.h"

namespace opstat::profile {

// Long work calls this often, so that whoever runs it can do other work in between.
using Pause = std::function<void()>;

// Indices into Names.
using OpId = uint32_t;
using LabelId = uint32_t;

// A thread's counters, at one moment.
struct Reading {
  EventMask events = 0;      // those that are enabled
  bool stale_times = false;  // only the difference of the two is current
  Counts values;
  Counts enabled_ns;
  Counts running_ns;
};

enum class InputKind : uint8_t {
  // Markers, with their arguments. They are those of <opstat/abi.h>.
  kBegin,           // the op; its shape
  kEnd,             // the op
  kHelpBegin,       // a ticket
  kHelpEnd,         //
  kTicket,          // a ticket
  kPhase,           // a label
  kIterationBegin,  // an opstat_iteration_kind
  kIterationEnd,    //
  kStart,   // the calls that are open already; whether an iteration may be; `amount` if none was
            // missed
  kGap,     //
  kResume,  // the earlier calls that ended in the gap; those that it left open
  kReading,
  kTrial,
  kEndAs,        // the op; its shape
  kHelpOpBegin,  // the same
  kWaitBegin,
  kWaitEnd,
  kIdle,
  // These are reported afterwards, and are at the times when they happened.
  kSpanBegin,  // the op; its shape; `amount` is its length
  kSpanEnd,
  kEarlierBegin,           // as kBegin
  kEarlierIterationBegin,  // as kIterationBegin

  // From the kernel.
  kFault,  // `amount` of them
  kTimer,  // a sample of `amount` of CPU time
  kSwitchIn,
  kSwitchOut,
  kThreadStart,
  kThreadExit,  // may have the thread's last reading
  kExec,
  kSampling,      // the events that the thread samples from here on; those not at every count
  kSample,        // an event; if `amount` is scaled, how many times that raises its variance
  kUnsampled,     // its reading has what a thread's samples have left over
  kLossBegin,     // from here on, records may be missing; or only samples, of these events
  kLossEnd,       //
  kThinning,      // whether from here on a record of a fault stands for several
  kMaybeRunning,  // after a loss: the thread may be on a CPU, with no record that says so
};

struct Input {
  uint64_t time = 0;
  uint32_t tid = 0;
  InputKind kind{};
  uint32_t first = 0;
  uint32_t second = 0;
  uint64_t amount = 0;
  bool after_own_work = false;  // all since the thread's marker before was opstat's
  bool has_reading = false;
  uint64_t address = 0;  // of the instruction at which a sample fell, if that is known
};

// An index into a process's sampled places in its code.
using CodeId = uint32_t;
inline constexpr CodeId kOtherCode = 0;

class CodeLocator {
 public:
  struct Place {
    CodeId code = kOtherCode;
    bool spins = false;  // it is in a thread pool's loop for waiting
  };

  virtual ~CodeLocator() = default;
  virtual Place locate(uint64_t address, uint64_t time) = 0;
};

// Where each of a process's events gets its counts.
struct EventLayout {
  size_t count = 0;
  std::optional<size_t> faults;    // from fault records
  std::optional<size_t> cpu_time;  // from switch records
  EventMask group = 0;             // from readings and samples
  // Of those, the ones that only some kinds of core have. Their missing time is not made up for.
  EventMask unscalable = 0;
  // With several kinds of core, a thread's groups are read a moment apart. So much time may then
  // seem to be missing without being so.
  uint64_t slack_ns = 0;
};

}  // namespace opstat::profile
