// Sorts each op's calls by their wall times, in memory that does not grow with their number.
#pragma once

#include <set>

#include "client/model/tail/call_group.h"
#include "profile/capture/replay.h"

namespace opstat::client {

class CallHistograms final : public SingleCallSink {
 public:
  // From the fastest to the slowest. The calls of a bucket are within 4.4% of each other.
  using Buckets = std::map<int, CallGroup>;
  using ByOp = std::map<profile::OpId, Buckets>;

  // With a phase, it takes only the calls of that phase.
  CallHistograms(const profile::Replay::Track& track, std::optional<std::string> phase)
      : track_(track), phase_(std::move(phase)) {}

  void on_call(const profile::Call& call) override;
  void on_inference_begin(const profile::Inference& inference) override;
  void on_inference_end(const profile::Inference& inference, bool whole) override;
  void on_marker_error(const profile::MarkerError& /*error*/) override {}

  // Loading and first inferences are slow for reasons that need no search. They are left out
  // unless `all` is set, or an op has no other calls.
  ByOp take(bool all);

 private:
  // Of the calls that have ended inside one that has not.
  struct Nested {
    uint64_t wall_ns = 0;
    uint64_t busy_ns = 0;
    profile::Counts waiting;
  };

  Nested with_nested(const profile::Call& call, std::optional<size_t> cpu_time);

  const profile::Replay::Track& track_;
  std::optional<std::string> phase_;
  std::map<uint32_t, std::vector<Nested>> nested_;  // by thread, then by depth
  std::set<profile::InferenceId> first_inferences_;
  ByOp early_;
  ByOp steady_;
};

}  // namespace opstat::client
