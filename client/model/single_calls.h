// Traces, --tail and `opstat calls` read a capture's calls one by one. They share this sink, and
// this way to tell how well one call was counted.
#pragma once

#include "client/model/quality.h"
#include "opstat/v1/capture.pb.h"
#include "profile/call.h"

namespace opstat::client {

// A sink that takes nothing that is not of a call.
class SingleCallSink : public profile::CallSink {
 public:
  void on_remainder(const profile::Remainder& /*remainder*/) final {}
  void on_sample(const profile::Sample& /*sample*/) final {}
};

// How well one call has an event.
enum class CallQuality : uint8_t { kExact, kSampled, kScaled, kEstimated, kPartial, kMissing };

inline CallQuality weaker(CallQuality a, CallQuality b) {
  using enum CallQuality;
  return weaker_by({kExact, kSampled, kScaled, kEstimated, kPartial, kMissing}, a, b);
}

// Whether the count stands for all of the call.
inline bool is_whole(CallQuality quality) {
  return quality != CallQuality::kPartial && quality != CallQuality::kMissing;
}

// For a label on several calls' counts, of which only some may be missing.
inline CallQuality missing_as_partial(CallQuality quality) {
  return is_whole(quality) ? quality : CallQuality::kPartial;
}

inline CallQuality quality_of(const profile::Call& call, size_t slot, profile::Role role) {
  if (profile::has(call.skipped, slot)) return CallQuality::kMissing;
  if (profile::has(call.partial, slot))
    return call.self[slot] ? CallQuality::kPartial : CallQuality::kMissing;
  if (role == profile::Role::kEstimated) return CallQuality::kEstimated;
  if (profile::has(call.scaled, slot)) return CallQuality::kScaled;
  return profile::has(call.sampled, slot) ? CallQuality::kSampled : CallQuality::kExact;
}

// The CPU time of the thread that worked longest in the call itself.
inline uint64_t busiest_ns(const profile::Call& call, size_t cpu_time) {
  uint64_t callers = profile::minus_or_zero(call.self[cpu_time], call.waiting[cpu_time]);
  uint64_t most = 0;
  for (const profile::WorkerShare& share : call.workers) {
    const uint64_t work = profile::minus_or_zero(share.counts[cpu_time], share.waiting[cpu_time]);
    callers = profile::minus_or_zero(callers, work);
    most = std::max(most, work);
  }
  return std::max(most, callers);
}

inline std::optional<size_t> place_of_cpu_time(const v1::Record::State& state) {
  if (state.has_cpu_time() && state.cpu_time() < profile::kMaxEvents) return state.cpu_time();
  // Without the kernel's records, it is an event like any other.
  std::optional<size_t> found;
  int index = 0;
  profile::for_each_event(state.listed_events(), [&](size_t slot) {
    if (state.process().events(index++).generic_name() == "task-clock") found = slot;
  });
  return found;
}

inline const char* word_of(CallQuality quality) {
  switch (quality) {
    case CallQuality::kExact:
      return "exact";
    case CallQuality::kSampled:
      return "sampled";
    case CallQuality::kScaled:
      return "scaled";
    case CallQuality::kEstimated:
      return "estimated";
    case CallQuality::kPartial:
      return "partial";
    case CallQuality::kMissing:
      break;
  }
  return "";
}

}  // namespace opstat::client
