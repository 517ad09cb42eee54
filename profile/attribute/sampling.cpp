// Gives samples to calls, with how uncertain they are and where in the code they fell.
#include "profile/attribute/attributor.h"

namespace opstat::profile {

// A call that a thread has worked for is as well known as that thread's samples are.
void Attributor::note_sampling(const Thread& thread, Frame& frame) const {
  frame.call.partial |= (layout_.group & ~thread.sampling) | layout_.unscalable;
  frame.call.sampled |= thread.estimated;
}

// Returns whether the code only waits.
bool Attributor::locate(const Thread& thread, const Input& input, size_t event) {
  const Frame* frame = innermost_for(thread);
  const bool unattributed = frame ? !frame->known() : may_work_for_any(thread);
  if (!locator_ || !input.address) return false;
  const CodeLocator::Place place = locator_->locate(input.address, input.time);
  sink_.on_sample({frame && !unattributed ? frame->call.site.path
                   : unattributed         ? Sample::kUnattributed
                                          : kRootPath,
                   place.code, static_cast<uint32_t>(event),
                   frame && !unattributed ? frame->call.iteration : iteration_for(thread),
                   input.amount});
  return place.spins;
}

void Attributor::charge_sample(Thread& thread, const Input& input, size_t event) {
  if (input.time < now_) return charge_unattributed(thread, event, input.amount);
  charge(thread, event, input.amount, locate(thread, input, event));
  if (!has(thread.estimated | thinned_, event) && input.amount == 1) return;
  // As if each count had been drawn by itself: an upper bound for evenly spaced samples.
  const auto amount = static_cast<double>(input.amount);
  const double variance = amount * (amount - 1) * std::max(input.second, 1U);
  sample_sums_[event].first += amount;
  sample_sums_[event].second += amount * amount;
  Frame* frame = innermost_for(thread);
  if (!frame && !may_work_for_any(thread))
    remainder_of(thread).variance[event] += static_cast<float>(variance);
  if (!frame || !frame->known()) return;
  if (input.second) frame->call.scaled |= bit(event);
  frame->call.variance[event] += static_cast<float>(variance);
  if (thread.stack.empty())
    frame->call.share_of(thread.tid).variance[event] += static_cast<float>(variance);
}

// The CPU time itself comes from the switches. A timer's sample only says what it was spent on.
void Attributor::note_timer(Thread& thread, const Input& input) {
  if (!layout_.cpu_time || input.time < now_ || !locate(thread, input, *layout_.cpu_time)) return;
  Frame* frame = innermost_for(thread);
  const bool from_outside = thread.stack.empty();
  if (!frame || !frame->known() || (from_outside ? thread.idle : frame->waiting)) return;
  spin_ns_ = input.amount;
  frame->call.spin_ns += input.amount;
  frame->call.waiting[*layout_.cpu_time] += input.amount;
  if (from_outside) frame->call.share_of(thread.tid).waiting[*layout_.cpu_time] += input.amount;
}

void Attributor::set_sampling(Thread& thread, EventMask events, EventMask estimated) {
  charge_cpu_time(thread);
  thread.sampling = events;
  thread.estimated = estimated;
  thread.meter.forget_readings();  // any later ones are of new counters
}

void Attributor::set_thinning(bool thins) {
  thinned_ = thins && layout_.faults ? bit(*layout_.faults) : 0;
  for (auto& [tid, each] : threads_) {
    for (size_t index = 0; index < each.stack.depth(); ++index)
      each.stack.at(index).call.sampled |= thinned_;
  }
  // So that it is known to be sampled before any sample has come.
  for_each_event(thinned_, [&](size_t event) {
    sample_sums_[event] = std::max(sample_sums_[event], {1, 1});
  });
}

void Attributor::consume_sample_loss(const Input& input) {
  const EventMask events = input.first & layout_.group;
  const bool begins = input.kind == InputKind::kLossBegin;
  for_each_event(input.first & (bit(kMaxEvents) - 1), [&](size_t event) {
    uint32_t& open = open_sample_losses_[event];
    open = begins ? open + 1 : open - (open > 0);
    losing_samples_ = open ? losing_samples_ | bit(event) : losing_samples_ & ~bit(event);
  });
  for (auto& [tid, each] : threads_) {
    for (size_t index = 0; begins && index < each.stack.depth(); ++index)
      each.stack.at(index).call.partial |= events;
  }
}

void Attributor::charge_unsampled(Thread& thread, const Reading& left_over) {
  const bool may_have_worked = (thread.marks || follow_workers_) && saw_calls();
  Remainder remainder;  // of its whole life, and so of no iteration
  remainder.tid = thread.tid;
  counted_ += left_over.values;
  left_over_ += left_over.values;
  (may_have_worked ? remainder.unattributed : remainder.outside_ops) = left_over.values;
  remainder.from_samples = remainder.outside_ops;
  sink_.on_remainder(remainder);
}

// By their amounts, since a count is more likely to be in a long period than in a short one.
Sampling Attributor::sampling() const {
  Sampling sampling{{}, left_over_, 0, layout_.cpu_time, spin_ns_};
  for (size_t event = 0; event < kMaxEvents; ++event) {
    const auto [amounts, squares] = sample_sums_[event];
    if (amounts > 0) sampling.size[event] = static_cast<uint64_t>(squares / amounts);
  }
  if (layout_.faults && !sampling.size[*layout_.faults])
    sampling.located_exactly = bit(*layout_.faults);
  return sampling;
}

}  // namespace opstat::profile
