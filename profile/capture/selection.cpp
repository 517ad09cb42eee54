#include "profile/capture/selection.h"

#include <fmt/core.h>

#include <utility>

namespace opstat::profile {

bool Selection::passes(InferenceId id, uint64_t begin_ns) const {
  if (progress_ == Progress::kNoInferences) return true;
  return id ? is_chosen(id) : progress_ == Progress::kOpen && begin_ns >= start_ns_;
}

void Selection::on_call(const Call& call) {
  if (passes(call.inference, call.begin_ns)) next_.on_call(call);
}

void Selection::on_piece(const Call& piece) {
  if (piece.inference == kBetweenInferences ? passes(0) : is_chosen(piece.inference))
    next_.on_piece(piece);
}

void Selection::on_plain_calls(const PlainCalls& calls) {
  if (passes(calls.inference)) next_.on_plain_calls(calls);
}

void Selection::on_remainder(const Remainder& remainder) {
  if (passes(remainder.inference)) next_.on_remainder(remainder);
}

void Selection::on_sample(const Sample& sample) {
  if (passes(sample.inference)) next_.on_sample(sample);
}

void Selection::on_inference_begin(const Inference& inference) {
  if (inference.ends_load) begun_ = 0;
  const uint64_t before = begun_++;
  if (before == 0 || before == bounds_.warmup) {
    progress_ = before == bounds_.warmup ? Progress::kOpen : Progress::kWarmingUp;
    first_ = progress_ == Progress::kOpen ? inference.id : 0;
    open_ = 0;
    start_ns_ = end_ns_ = inference.begin_ns;
    on_restart_(start_ns_);
  }
  if (!first_ || (bounds_.inferences && before - bounds_.warmup >= bounds_.inferences)) return;
  last_ = inference.id;
  ++open_;
  Inference without_load = inference;
  without_load.ends_load = false;
  next_.on_inference_begin(without_load);
}

void Selection::on_phase(InferenceId inference, LabelId phase) {
  if (is_chosen(inference)) next_.on_phase(inference, phase);
}

void Selection::on_inference_end(const Inference& inference, bool whole) {
  if (!is_chosen(inference.id)) return;
  // Losses are heard of ahead of their time, so those from before the window may be of it.
  if (!whole && lost_before_)
    next_.on_marker_error({MarkerError::Outcome::kLost, std::exchange(lost_before_, 0)});
  next_.on_inference_end(inference, whole);
  end_ns_ = inference.end_ns;
  if (--open_ == 0 && bounds_.inferences && begun_ - bounds_.warmup >= bounds_.inferences)
    progress_ = Progress::kDone;
}

void Selection::on_marker_error(const MarkerError& error) {
  if (!has_opened(progress_) && error.outcome == MarkerError::Outcome::kLost)
    lost_before_ += error.count;
  if (passes(0)) next_.on_marker_error(error);
}

void Selection::on_settled(uint64_t time) { next_.on_settled(end_ns(time)); }

uint64_t Selection::end_ns(uint64_t now) const { return passes(0) ? now : end_ns_; }

Caveat Selection::caveat() const {
  using enum Caveat::Kind;
  const uint64_t wanted = uint64_t{bounds_.warmup} + bounds_.inferences;
  const uint64_t last = bounds_.inferences ? std::min(begun_, wanted) : begun_;
  if (progress_ == Progress::kNoInferences) return Caveat(kNoInferences);
  if (progress_ == Progress::kWarmingUp) return Caveat(kNothingAfterWarmUp, bounds_.warmup, begun_);
  const std::string which = last == bounds_.warmup + uint64_t{1}
                                ? fmt::format("inference {} is", last)
                                : fmt::format("inferences {} to {} are", bounds_.warmup + 1, last);
  return last < wanted ? Caveat(kFewerInferences, which, bounds_.inferences)
                       : Caveat(kChosenInferences, which);
}

}  // namespace opstat::profile
