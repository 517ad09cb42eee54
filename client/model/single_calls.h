// What the readers of single calls share.
#pragma once

#include "opstat/v1/capture.pb.h"
#include "profile/call.h"

namespace opstat::client {

// A sink that gets plain calls as any others, and nothing that is not of a call.
class SingleCallSink : public profile::CallSink {
 public:
  void on_plain_calls(const profile::PlainCalls& calls) final {
    const profile::PlainCalls::Context& context = calls.context;
    profile::Call call;
    call.tid = context.tid;
    call.iteration = calls.iteration;
    call.partial = context.partial;
    call.sampled = context.sampled;
    for (const profile::PlainCall& plain : calls.calls) {
      call.site = {plain.op, plain.shape, context.phase, plain.path};
      call.begin_ns = plain.begin_ns;
      call.wall_ns = plain.wall_ns;
      call.nested_wall_ns = plain.nested_wall_ns;
      if (context.cpu_time) {
        call.self[*context.cpu_time] = plain.self_cpu_ns;
        call.nested[*context.cpu_time] = plain.nested_cpu_ns;
      }
      on_call(call);
    }
  }
  void on_remainder(const profile::Remainder& /*remainder*/) final {}
  void on_sample(const profile::Sample& /*sample*/) final {}
};

// How well a call has an event. Each is weaker than the one before.
enum class CallQuality : uint8_t { kExact, kSampled, kScaled, kEstimated, kPartial, kMissing };

inline CallQuality quality_of(const profile::Call& call, size_t place, profile::Role role) {
  if (profile::has(call.skipped, place)) return CallQuality::kMissing;
  if (profile::has(call.partial, place))
    return call.self[place] ? CallQuality::kPartial : CallQuality::kMissing;
  if (role == profile::Role::kEstimated) return CallQuality::kEstimated;
  if (profile::has(call.scaled, place)) return CallQuality::kScaled;
  return profile::has(call.sampled, place) ? CallQuality::kSampled : CallQuality::kExact;
}

inline const char* word_of(CallQuality quality) {
  return std::array{
      "exact", "sampled", "scaled", "estimated", "partial", ""}[static_cast<size_t>(quality)];
}

}  // namespace opstat::client
