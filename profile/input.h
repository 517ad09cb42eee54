// What a profile is made from: markers, readings and the kernel's records.
#pragma once

#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "profile/counts.h"

namespace opstat::profile {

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

// A reading that waits to be attributed, in three words for each event that it has and one more.
class PackedReading {
 public:
  struct Event {
    uint64_t value = 0;
    uint64_t enabled_ns = 0;
    uint64_t running_ns = 0;
  };

  static void append(const Reading& reading, std::vector<uint64_t>& words) {
    const size_t first = words.size();
    const EventMask events = reading.events & (bit(kMaxEvents) - 1);
    words.push_back(0);
    for_each_event(events, [&](size_t event) {
      words.push_back(reading.values[event]);
      words.push_back(reading.enabled_ns[event]);
      words.push_back(reading.running_ns[event]);
    });
    words[first] = events | uint64_t{reading.stale_times} << 32 | (words.size() - first) << 40;
  }

  PackedReading() = default;
  explicit PackedReading(const uint64_t* words) : words_(words) {}

  EventMask events() const { return static_cast<EventMask>(*words_); }
  bool has_stale_times() const { return (*words_ >> 32 & 1) != 0; }
  size_t words() const { return *words_ >> 40; }
  const uint64_t* end() const { return words_ + words(); }
  // Among those that it has.
  Event operator[](size_t index) const {
    return {words_[1 + 3 * index], words_[2 + 3 * index], words_[3 + 3 * index]};
  }

  // The values of the events that `reading` had, and this has not, become 0.
  void unpack(Reading& reading) const {
    for_each_event(reading.events & ~events() & (bit(kMaxEvents) - 1),
                   [&](size_t event) { reading.values[event] = 0; });
    reading.events = events();
    reading.stale_times = has_stale_times();
    size_t index = 0;
    for_each_event(events(), [&](size_t event) {
      const Event each = (*this)[index++];
      reading.values[event] = each.value;
      reading.enabled_ns[event] = each.enabled_ns;
      reading.running_ns[event] = each.running_ns;
    });
  }

 private:
  const uint64_t* words_ = nullptr;
};

// What a thread has used since it started.
struct Usage {
  uint64_t faults = 0;
  uint64_t cpu_ns = 0;
};

// Of an inference whose adapter marks ops in only some, as opstat_iteration_series has it.
struct Series {
  uint8_t number = 0;  // 0 if the inference stands only for itself
  bool is_unmarked = false;
};

// The factories and accessors of Input say what each kind carries.
enum class InputKind : uint8_t {
  // The markers of <opstat/abi.h>.
  kBegin,
  kEnd,
  kEndAs,
  kHelpBegin,
  kHelpOpBegin,
  kHelpEnd,
  kTicket,
  kPhase,
  kInferenceBegin,
  kInferenceEnd,
  kStart,
  kGap,
  kResume,
  kReading,
  kTrial,
  kWaitBegin,
  kWaitEnd,
  kIdle,
  kWork,
  kUsage,
  kTokens,
  kUnmarkedWorkers,
  kRequest,
  kCost,

  // What a thread has reported afterwards, at the time when it happened.
  kSpanBegin,
  kSpanEnd,
  kEarlierBegin,
  kEarlierInferenceBegin,

  // What the kernel and the daemon have observed.
  kFault,
  kTimer,
  kSwitchIn,
  kSwitchOut,
  kThreadStart,
  kThreadExit,  // it may have the thread's last reading
  kExec,
  kSampling,
  kSample,
  kUnsampled,  // its reading has what a thread's samples have left over
  kRecordLossBegin,
  kRecordLossEnd,
  kSampleLossBegin,
  kSampleLossEnd,
  kThinning,
  kMaybeRunning,  // after a loss, the thread may be on a CPU with no record that says so
  kLateBegin,     // the thread has started, and there are no records of it yet
  kLateEnd,
  kLateSettled,

  // What takes the place of the kernel's records where Linux gives none. See Accounts.
  kWorkerAccount,
  kOwnAccount,
  kProcessAccount,
  kSpinBegin,  // an idle thread is taken to be on a CPU from this to the next
  kSpinEnd,
  kUnlistedWorkBegin,  // a thread without markers is busy, and the markers do not read its clock
  kUnlistedWorkEnd,
};

// Floating-point operations, and bytes read and written.
struct Work {
  // In the order of opstat_multiplies.
  static constexpr std::array kTypes{"", "f64", "f32", "f16", "bf16", "int8"};

  uint64_t flops = 0;
  uint64_t bytes = 0;
  uint64_t weight_bytes = 0;  // these three are parts of `bytes`
  uint64_t kv_cache_bytes = 0;
  uint64_t activation_bytes = 0;
  uint8_t type = 0;  // of the multiplications, as an index into kTypes

  bool operator==(const Work&) const = default;
};

// One thing that has happened to a thread. Tens of millions pass each second, so all kinds share
// one flat struct. A kind without a factory has only its time and thread: `Input{time, tid, kind}`.
struct Input {
  using Kind = InputKind;

  // For kBegin, kEnd, kEndAs, kHelpOpBegin, kSpanBegin and kEarlierBegin.
  static Input of_op(uint64_t time, uint32_t tid, Kind kind, OpId op, LabelId shape) {
    return {time, tid, kind, op, shape};
  }
  OpId op() const { return first; }
  LabelId shape() const { return second; }

  static Input span(uint64_t time, uint32_t tid, OpId op, LabelId shape, uint64_t ns) {
    return {time, tid, Kind::kSpanBegin, op, shape, ns};
  }
  uint64_t span_ns() const { return amount; }

  // It holds for the thread's later calls of the op with that shape.
  static Input stated_work(uint64_t time, uint32_t tid, OpId op, LabelId shape, Work work) {
    return {time, tid, Kind::kWork, op, shape, work.flops, false, false, work.bytes};
  }
  Work work() const { return {amount, address}; }

  // The thread's own account, just before a marker of the same time.
  static Input of_usage(uint64_t time, uint32_t tid, Usage usage) {
    return {time, tid, Kind::kUsage, 0, 0, usage.faults, false, false, usage.cpu_ns};
  }
  Usage usage() const { return {amount, address}; }

  // A marker has the first of these for some workers, then the second, and then perhaps the third.
  // The daemon's own readings of the process have no thread.
  static Input worker_account(uint64_t time, uint32_t worker, uint64_t cpu_ns) {
    return {time, worker, Kind::kWorkerAccount, 0, 0, 0, false, false, cpu_ns};
  }
  static Input own_account(uint64_t time, uint32_t tid, Usage usage, uint32_t marker_ns,
                           bool after_own_work) {
    return {time,           tid,   Kind::kOwnAccount, marker_ns, 0, usage.faults,
            after_own_work, false, usage.cpu_ns};
  }
  static Input process_account(uint64_t time, uint32_t tid, Usage usage, bool is_blurred = false) {
    return {time,  tid,   Kind::kProcessAccount, is_blurred, 0, usage.faults,
            false, false, usage.cpu_ns};
  }
  uint32_t marker_ns() const { return first; }
  // The workers' clocks were read long before the process's.
  bool is_blurred() const { return first != 0; }

  // It follows the kLateEnds of some threads, with the faults that they had before those.
  static Input late_settled(uint64_t time, std::optional<uint64_t> faults) {
    return {time, 0, Kind::kLateSettled, faults.has_value(), 0, faults.value_or(0)};
  }
  std::optional<uint64_t> late_faults() const {
    return first ? std::optional(amount) : std::nullopt;
  }

  // A request's id comes in several inputs, each with the next few bytes.
  using RequestBytes = std::array<char, 16>;
  static Input request(uint64_t time, uint32_t tid, RequestBytes text, uint32_t bytes) {
    const auto words = std::bit_cast<std::array<uint64_t, 2>>(text);
    return {time, tid, Kind::kRequest, bytes, 0, words[0], false, false, words[1]};
  }
  std::string request_text() const {
    const auto text = std::bit_cast<RequestBytes>(std::array{amount, address});
    return {text.data(), std::min<size_t>(first, text.size())};
  }

  // A thread that is `preempted` could have gone on running.
  static Input switch_out(uint64_t time, uint32_t tid, bool preempted) {
    return {time, tid, Kind::kSwitchOut, preempted};
  }
  bool preempted() const { return first != 0; }

  // For kTicket and kHelpBegin it is a ticket, and for kPhase a label. For kTokens, kCost and the
  // begins of inferences it is as in the ring.
  static Input with_argument(uint64_t time, uint32_t tid, Kind kind, uint32_t argument) {
    return {time, tid, kind, argument};
  }
  uint32_t ticket() const { return first; }
  LabelId phase() const { return first; }
  uint32_t tokens() const { return first >> 1; }
  bool has_adapters_tokens() const { return (first & 1) != 0; }
  uint32_t inference_kind() const { return first & 0x7f; }
  Series series() const { return {static_cast<uint8_t>(first >> 8), (first & 0x80) != 0}; }
  uint32_t cost_kind() const { return first & 3; }
  uint32_t cost_ns() const { return first >> 2; }

  // The first marker in a ring. A ring `resumes` if it goes on where the thread's last one ended.
  static Input start(uint64_t time, uint32_t tid, uint32_t open_calls, bool may_be_in_inference,
                     bool resumes) {
    return {time, tid, Kind::kStart, open_calls, may_be_in_inference, resumes};
  }
  uint32_t open_calls() const { return first; }
  bool may_be_in_inference() const { return second != 0; }
  bool resumes() const { return amount != 0; }

  // The end of a gap, in which some calls from before it have ended and some new ones have begun.
  static Input resume(uint64_t time, uint32_t tid, uint32_t calls_ended, uint32_t calls_begun) {
    return {time, tid, Kind::kResume, calls_ended, calls_begun};
  }
  uint32_t calls_ended() const { return first; }
  uint32_t calls_begun() const { return second; }

  // `amount` is the number of faults that a kFault stands for, or the CPU time of a kTimer.
  static Input record(uint64_t time, uint32_t tid, Kind kind, uint64_t amount, uint64_t address) {
    return {time, tid, kind, 0, 0, amount, false, false, address};
  }

  // A sample of a multiplexed event is scaled up. Its `design_effect` is then how many times that
  // raises its variance, and otherwise 0.
  static Input sample(uint64_t time, uint32_t tid, size_t event, uint64_t amount,
                      uint64_t address = 0, uint32_t design_effect = 0) {
    return {time,  tid,   Kind::kSample, static_cast<uint32_t>(event), design_effect, amount,
            false, false, address};
  }
  size_t event() const { return first; }
  uint32_t design_effect() const { return second; }

  // From here on the thread samples `events`, and the `estimated` ones of them not at every count.
  static Input sampling(uint64_t time, uint32_t tid, EventMask events, EventMask estimated) {
    return {time, tid, Kind::kSampling, events, estimated};
  }
  // For kSampleLossBegin and kSampleLossEnd.
  static Input sample_loss(uint64_t time, Kind kind, EventMask events) {
    return {time, 0, kind, events};
  }
  EventMask events() const { return first; }
  EventMask estimated_events() const { return second; }

  // Whether from here on a record of a fault stands for several.
  static Input thinning(uint64_t time, bool thins) { return {time, 0, Kind::kThinning, thins}; }
  bool thins() const { return first != 0; }

  uint64_t time = 0;
  uint32_t tid = 0;
  Kind kind{};
  uint32_t first = 0;
  uint32_t second = 0;
  uint64_t amount = 0;
  bool after_own_work = false;  // all since the thread's marker before was opstat's
  bool has_reading = false;
  uint64_t address = 0;  // of the instruction at which a sample fell, if that is known
};

// For logs and failed tests.
std::ostream& operator<<(std::ostream& out, const Input& input);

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
  bool by_accounts = false;  // faults and CPU time come from those, for there are no records
};

}  // namespace opstat::profile
