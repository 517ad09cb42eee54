// A call that ends with opstat_end_as has only a placeholder for its op until then, as every node
// of ONNX Runtime has. Its samples wait here, so that its hot code is listed under the right op.
#pragma once

#include <map>
#include <tuple>
#include <unordered_set>

#include "profile/call.h"

namespace opstat::profile {

class HeldSamples {
 public:
  explicit HeldSamples(CallSink& sink) : sink_(sink) {}

  // It goes to the sink at once unless an earlier call of the op has ended as another.
  void add(const Sample& sample, OpId op, uint64_t serial);
  void on_call_named(uint64_t serial, OpId placeholder, PathId path);
  // For calls that have ended in another way.
  void release_inference(InferenceId inference);
  void release_all();

 private:
  using Tally = std::map<std::tuple<CodeId, uint32_t, uint64_t>, size_t>;  // by code, event, amount
  struct Held {
    PathId path;
    InferenceId inference;
    Tally samples{};
  };
  using Calls = std::map<uint64_t, Held>;

  Calls::iterator release(Calls::iterator call);

  CallSink& sink_;
  std::unordered_set<OpId> placeholders_;
  Calls calls_;
};

}  // namespace opstat::profile
