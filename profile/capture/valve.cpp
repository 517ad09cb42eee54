#include "profile/capture/valve.h"

#include <utility>

namespace opstat::profile {

void Valve::lose(uint64_t calls) {
  by_fate_[static_cast<size_t>(Mishap::Fate::kLost)] += calls;
  has_lost_calls_ = has_lost_calls_ || calls > 0;
}

void Valve::on_call(const Call& call) {
  if (!shut_) return next_.on_call(call);
  lose(call.part == Call::Part::kWhole);
  unattributed_ += call.self;
}

void Valve::on_piece(const Call& piece) {
  if (!shut_) next_.on_piece(piece);
}

void Valve::on_plain_calls(const PlainCalls& calls) {
  if (!shut_) return next_.on_plain_calls(calls);
  lose(calls.calls.size());
  uint64_t cpu_ns = 0;
  for (const PlainCall& call : calls.calls) cpu_ns += call.self_cpu_ns;
  if (calls.context.cpu_time) unattributed_[*calls.context.cpu_time] += cpu_ns;
}

void Valve::on_remainder(const Remainder& remainder) {
  if (!shut_) return next_.on_remainder(remainder);
  unattributed_ += remainder.outside_ops + remainder.unattributed;
}

void Valve::on_sample(const Sample& sample) {
  if (!shut_) next_.on_sample(sample);
}

void Valve::on_iteration_begin(const Iteration& iteration) {
  if (shut_) return;
  open_[iteration.id] = iteration;
  next_.on_iteration_begin(iteration);
}

void Valve::on_iteration_end(const Iteration& iteration, bool whole) {
  if (open_.erase(iteration.id)) next_.on_iteration_end(iteration, whole);
}

void Valve::on_mishap(const Mishap& mishap) {
  if (!shut_) return next_.on_mishap(mishap);
  by_fate_[static_cast<size_t>(mishap.fate)] += mishap.count;
}

void Valve::on_settled(uint64_t time) {
  const bool was_shut = std::exchange(shut_, !has_room_(time));
  if (shut_) {
    for (const auto& [id, iteration] : std::exchange(open_, {}))
      next_.on_iteration_end(iteration, false);
  } else if (was_shut) {
    flush();
  }
  next_.on_settled(time);
}

void Valve::flush() {
  for (size_t fate = 1; fate < by_fate_.size(); ++fate) {
    if (const uint64_t count = std::exchange(by_fate_[fate], 0))
      next_.on_mishap({static_cast<Mishap::Fate>(fate), count});
  }
  Remainder remainder;
  remainder.unattributed = std::exchange(unattributed_, {});
  // NOLINTNEXTLINE(readability-container-size-empty): zeros, not a size of 0
  if (remainder.unattributed != Counts{}) next_.on_remainder(remainder);
}

}  // namespace opstat::profile
