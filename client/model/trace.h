// A Trace holds every call of one process of a capture in memory, in order and with the call around
// each. A report has only sums, so the formats that list calls or inferences read a Trace.
#pragma once

#include "client/model/single_calls.h"
#include "profile/capture/replay.h"

namespace opstat::client {

struct TracedCount {
  uint64_t self = 0;
  uint64_t total = 0;
  CallQuality quality = CallQuality::kExact;
};

struct TracedCall {
  static constexpr size_t kNone = SIZE_MAX;

  uint64_t end_ns() const { return begin_ns + wall_ns; }

  profile::Site site;
  uint32_t tid = 0;
  size_t inference = kNone;
  size_t parent = kNone;  // the call around it, if that is there too
  uint64_t begin_ns = 0;
  uint64_t wall_ns = 0;
  uint64_t self_ns = 0;
  std::vector<TracedCount> counts;  // by the trace's events
};

struct TracedInference {
  uint64_t begin_ns = 0;
  uint64_t end_ns = 0;
  bool first = false;  // of a model
  std::vector<size_t> calls{};
};

// Of one process.
struct Trace {
  const profile::Op& op_of(const TracedCall& call) const { return names.op(call.site.op); }
  // Its type, or else its name.
  const std::string& tag_of(const TracedCall& call) const {
    return op_of(call).type.empty() ? op_of(call).name : op_of(call).type;
  }
  std::optional<size_t> find_event(std::string_view generic_name) const;

  v1::Process process;  // without what follows from its calls
  std::map<uint32_t, v1::Thread> threads;
  profile::Names names;
  std::vector<v1::Event> events;  // the available ones
  // By their begins, and each after those around it. On a thread they nest perfectly.
  std::vector<TracedCall> calls;
  std::vector<size_t> load;  // the calls before the first inference
  // The whole ones. A program that marks none has one, with all its calls.
  std::vector<TracedInference> inferences;
  bool marks_inferences = false;
  std::vector<std::string> notes;  // on what is missing
};

// For a replay, of which traces_of then takes the calls.
profile::Replay::MakeListener tracing();
// Of the processes that have calls.
std::vector<Trace> traces_of(const profile::Replay& replay);

}  // namespace opstat::client
