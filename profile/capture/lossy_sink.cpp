#include "profile/capture/lossy_sink.h"

#include <utility>

namespace opstat::profile {

void LossySink::lose(uint64_t calls) {
  by_outcome_[static_cast<size_t>(MarkerError::Outcome::kLost)] += calls;
  has_lost_calls_ = has_lost_calls_ || calls > 0;
}

void LossySink::on_call(const Call& call) {
  if (!shut_) return next_.on_call(call);
  lose(call.part == Call::Part::kWhole);
  unattributed_ += call.self;
}

void LossySink::on_piece(const Call& piece) {
  if (!shut_) next_.on_piece(piece);
}

void LossySink::on_plain_calls(const PlainCalls& calls) {
  if (!shut_) return next_.on_plain_calls(calls);
  lose(calls.calls.size());
  uint64_t cpu_ns = 0;
  for (const PlainCall& call : calls.calls) cpu_ns += calls.self_cpu_ns(call);
  for (auto counted = calls.counted.begin(); counted != calls.counted.end();) {
    for_each_event(calls.context.read,
                   [&](size_t event) { unattributed_[event] += counted++->self; });
  }
  if (calls.context.cpu_time) unattributed_[*calls.context.cpu_time] += cpu_ns;
}

void LossySink::on_remainder(const Remainder& remainder) {
  if (!shut_) return next_.on_remainder(remainder);
  unattributed_ += remainder.outside_ops + remainder.unattributed;
}

void LossySink::on_sample(const Sample& sample) {
  if (!shut_) next_.on_sample(sample);
}

void LossySink::on_inference_begin(const Inference& inference) {
  if (shut_) return;
  open_[inference.id] = inference;
  next_.on_inference_begin(inference);
}

void LossySink::on_phase(InferenceId inference, LabelId phase) {
  if (!shut_) next_.on_phase(inference, phase);
}

void LossySink::on_inference_end(const Inference& inference, bool whole) {
  if (open_.erase(inference.id)) next_.on_inference_end(inference, whole);
}

void LossySink::on_marker_error(const MarkerError& error) {
  if (!shut_) return next_.on_marker_error(error);
  by_outcome_[static_cast<size_t>(error.outcome)] += error.count;
}

void LossySink::on_settled(uint64_t time) {
  const bool was_shut = std::exchange(shut_, !has_room_(time));
  if (shut_) {
    for (const auto& [id, inference] : std::exchange(open_, {}))
      next_.on_inference_end(inference, false);
  } else if (was_shut) {
    flush();
  }
  next_.on_settled(time);
}

void LossySink::flush() {
  for (size_t outcome = 1; outcome < by_outcome_.size(); ++outcome) {
    if (const uint64_t count = std::exchange(by_outcome_[outcome], 0))
      next_.on_marker_error({static_cast<MarkerError::Outcome>(outcome), count});
  }
  Remainder remainder;
  remainder.unattributed = std::exchange(unattributed_, {});
  // NOLINTNEXTLINE(readability-container-size-empty): zeros, not a size of 0
  if (remainder.unattributed != Counts{}) next_.on_remainder(remainder);
}

}  // namespace opstat::profile
