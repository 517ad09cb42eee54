// Passes on what belongs to the inferences that --warmup and --iterations choose.
#pragma once

#include <functional>

#include "profile/call.h"
#include "profile/report/caveat.h"

namespace opstat::profile {

struct Bounds {
  bool any() const { return warmup || inferences; }

  uint32_t warmup = 0;
  uint32_t inferences = 0;  // 0 is all that follow
};

class Selection final : public CallSink {
 public:
  enum class Progress : uint8_t { kNoInferences, kWarmingUp, kOpen, kDone };
  static bool has_opened(Progress progress) {
    return progress == Progress::kOpen || progress == Progress::kDone;
  }

  // Until the first inference it passes all on, since there may never be one. `on_restart` says
  // when what it has passed on is void, and from what time it goes on.
  Selection(Bounds bounds, CallSink& next, std::function<void(uint64_t)> on_restart)
      : bounds_(bounds), next_(next), on_restart_(std::move(on_restart)) {}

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

  Progress progress() const { return progress_; }
  // The end of the window, as far as it has come by `now`.
  uint64_t end_ns(uint64_t now) const;
  // On what it has chosen.
  Caveat caveat() const;

 private:
  bool is_chosen(InferenceId id) const { return first_ && id >= first_ && id <= last_; }
  bool passes(InferenceId id, uint64_t begin_ns = UINT64_MAX) const;

  Bounds bounds_;
  CallSink& next_;
  std::function<void(uint64_t)> on_restart_;
  Progress progress_ = Progress::kNoInferences;
  uint64_t begun_ = 0;
  uint64_t open_ = 0;  // of the chosen ones
  InferenceId first_ = 0;
  InferenceId last_ = 0;
  uint64_t start_ns_ = 0;
  uint64_t end_ns_ = 0;
  uint64_t lost_before_ = 0;
};

}  // namespace opstat::profile
