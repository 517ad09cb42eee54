#include "profile/attribute/losses.h"

namespace opstat::profile {
namespace {

void flag_open_calls(Threads& threads, EventMask Call::*flags, EventMask events) {
  for (auto& [tid, thread] : threads.all()) {
    for (size_t index = 0; index < thread.stack.depth(); ++index)
      thread.stack.at(index).call.*flags |= events;
  }
}

}  // namespace

void Losses::begin_record_loss() {
  ++record_losses_;
  ++open_record_losses_;
}

void Losses::end_record_loss() { open_record_losses_ -= open_record_losses_ > 0; }

void Losses::set_sample_loss(EventMask events, bool begins) {
  for_each_event(events & (bit(kMaxEvents) - 1), [&](size_t event) {
    uint32_t& open = open_sample_losses_[event];
    open = begins ? open + 1 : open - (open > 0);
    losing_samples_ = open ? losing_samples_ | bit(event) : losing_samples_ & ~bit(event);
  });
  if (begins) flag_open_calls(threads_, &Call::partial, events & context_.layout.group);
}

void Losses::set_thinning(bool thins) {
  thinned_ = thins ? context_.faults_event() : 0;
  flag_open_calls(threads_, &Call::sampled, thinned_);
}

EventMask Losses::uncertain_events() const {
  return (is_losing_records() ? context_.record_events() : 0) | losing_samples_ |
         of_late_workers() | (threads_.any_maybe_running() ? context_.cpu_time_event() : 0);
}

void Losses::start_watching(Frame& frame) const {
  frame.record_losses = record_losses_;
  frame.call.partial = uncertain_events();
  frame.call.sampled = thinned_;
}

void Losses::mark_losses(Frame& frame) const {
  if (frame.record_losses != record_losses_) frame.call.partial |= context_.record_events();
  frame.call.partial |= of_late_workers();
}

}  // namespace opstat::profile
