#include "profile/attribute/sample_charger.h"

namespace opstat::profile {

void SampleCharger::forget(EventMask events) {
  for_each_event(events, [&](size_t event) { sums_[event] = {}; });
}

void SampleCharger::expect(EventMask events) {
  for_each_event(events, [&](size_t event) {
    if (sums_[event].amounts == 0) sums_[event] = {1, 1};
  });
}

bool SampleCharger::locate(const Thread& thread, const Destination& to, const Input& input,
                           size_t event) {
  if (!locator_ || !input.address) return false;
  const CodeLocator::Place place = locator_->locate(input.address, input.time);
  Sample sample{kRootPath, place.code, static_cast<uint32_t>(event), inferences_.of_thread(thread),
                input.amount};
  if (to.kind == Destination::Kind::kUnattributed) sample.path = Sample::kUnattributed;
  if (to.kind == Destination::Kind::kCall) {
    sample.path = to.frame->call.site.path;
    sample.inference = to.frame->inference;
    held_.add(sample, to.frame->call.site.op, to.frame->serial);
  } else {
    context_.sink.on_sample(sample);
  }
  return place.spins;
}

void SampleCharger::charge_sample(Thread& thread, const Input& input, size_t event) {
  if (input.time < context_.now) return ledger_.charge_unattributed(thread, event, input.amount);
  const Destination to = threads_.destination_of(thread);
  ledger_.charge(thread, event, input.amount, locate(thread, to, input, event));
  if (!has(thread.estimated | losses_.thinned(), event) && input.amount == 1) return;
  // As if each count had been drawn by itself: an upper bound for evenly spaced samples.
  const auto amount = static_cast<double>(input.amount);
  const auto variance =
      static_cast<float>(amount * (amount - 1) * std::max(input.design_effect(), 1U));
  sums_[event].amounts += amount;
  sums_[event].squares += amount * amount;
  if (to.kind == Destination::Kind::kOutsideOps)
    ledger_.remainder_of(thread).variance[event] += variance;
  if (to.kind != Destination::Kind::kCall) return;
  Call& call = to.frame->call;
  if (input.design_effect()) call.scaled |= bit(event);
  call.variance[event] += variance;
  if (to.from_outside) call.share_of(thread.tid).variance[event] += variance;
}

void SampleCharger::note_timer(Thread& thread, const Input& input) {
  const std::optional<size_t> cpu_time = context_.layout.cpu_time;
  if (!cpu_time || input.time < context_.now) return;
  const Destination to = threads_.destination_of(thread);
  if (!locate(thread, to, input, *cpu_time) || to.kind != Destination::Kind::kCall || to.waits)
    return;
  Call& call = to.frame->call;
  spin_ns_ = input.amount;
  call.spin_ns += input.amount;
  call.waiting[*cpu_time] += input.amount;
  if (to.from_outside) call.share_of(thread.tid).waiting[*cpu_time] += input.amount;
}

void SampleCharger::charge_left_over(const Thread& thread, const Counts& left_over,
                                     bool may_be_of_calls) {
  Remainder of_none;
  of_none.tid = thread.tid;
  for (size_t event = 0; event < kMaxEvents; ++event) ledger_.add_counted(event, left_over[event]);
  left_over_ += left_over;
  (may_be_of_calls ? of_none.unattributed : of_none.outside_ops) = left_over;
  of_none.from_samples = of_none.outside_ops;
  context_.sink.on_remainder(of_none);
}

// A sample's size is weighed by amounts, since a count is more likely to be in a long period.
Sampling SampleCharger::sampling() const {
  const EventLayout& layout = context_.layout;
  Sampling sampling{{}, left_over_, 0, layout.cpu_time, spin_ns_};
  for (size_t event = 0; event < kMaxEvents; ++event) {
    const auto [amounts, squares] = sums_[event];
    if (amounts > 0) sampling.size[event] = static_cast<uint64_t>(squares / amounts);
  }
  if (layout.faults && !sampling.size[*layout.faults])
    sampling.located_exactly = bit(*layout.faults);
  return sampling;
}

}  // namespace opstat::profile
