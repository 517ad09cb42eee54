// Lets calls through while there is room for them. Meanwhile it sums them up, as lost calls with
// unattributed counts, so that whoever is behind it never holds up the daemon.
#pragma once

#include <functional>
#include <map>

#include "profile/call.h"

namespace opstat::profile {

class LossySink final : public CallSink {
 public:
  LossySink(CallSink& next, std::function<bool(uint64_t time)> has_room)
      : next_(next), has_room_(std::move(has_room)) {}

  void on_call(const Call& call) override;
  void on_piece(const Call& piece) override;
  void on_plain_calls(const PlainCalls& calls) override;
  void on_remainder(const Remainder& remainder) override;
  void on_sample(const Sample& sample) override;
  void on_inference_begin(const Inference& inference) override;
  void on_phase(InferenceId inference, LabelId phase) override;
  void on_inference_end(const Inference& inference, bool whole) override;
  void on_marker_error(const MarkerError& error) override;
  void on_settled(uint64_t time) override;

  // Passes on the sums so far.
  void flush();
  bool has_lost_calls() const { return has_lost_calls_; }

 private:
  void lose(uint64_t calls);

  CallSink& next_;
  std::function<bool(uint64_t)> has_room_;
  bool shut_ = false;
  bool has_lost_calls_ = false;
  std::map<InferenceId, Inference> open_;
  Counts unattributed_;
  std::array<uint64_t, 4> by_outcome_{};
};

}  // namespace opstat::profile
