#include "profile/attribute/ledger.h"

#include <opstat/abi.h>

#include <utility>

namespace opstat::profile {

void Ledger::charge(Thread& thread, size_t event, uint64_t amount, bool spins) {
  const Destination to = threads_.destination_of(thread);
  if (to.kind == Destination::Kind::kUnattributed) {
    if (to.frame) to.frame->call.nested[event] += amount;  // it is still inside the calls around it
    return charge_unattributed(thread, event, amount);
  }
  counted_[event] += amount;
  if (to.kind == Destination::Kind::kOutsideOps) {
    Remainder& remainder = remainder_of(thread);
    remainder.outside_ops[event] += amount;
    if (thread.is_sampled()) remainder.from_samples[event] += amount;
    return;
  }
  Call& call = to.frame->call;
  const uint64_t waiting = spins || to.waits ? amount : 0;
  call.self[event] += amount;
  call.waiting[event] += waiting;
  if (to.from_outside) {
    WorkerShare& share = call.share_of(thread.tid);
    share.counts[event] += amount;
    share.waiting[event] += waiting;
  }
  if (thread.is_sampled()) mark_as_sampled(thread, *to.frame);
}

void Ledger::charge_unattributed(Thread& thread, size_t event, uint64_t amount) {
  counted_[event] += amount;
  remainder_of(thread).unattributed[event] += amount;
}

void Ledger::charge_overhead(Thread& thread, size_t event, uint64_t amount) {
  if (amount == 0) return;
  counted_[event] += amount;
  Remainder& remainder = remainder_of(thread);
  remainder.outside_ops[event] += amount;
  remainder.marker_overhead[event] += amount;
}

void Ledger::add_stated_cost(Thread& thread, const Input& marker) {
  Cost& cost = remainder_of(thread).cost;
  if (marker.cost_kind() == OPSTAT_COST_HOOK) cost.hook_ns += marker.cost_ns();
  if (marker.cost_kind() == OPSTAT_COST_HOOK_AROUND) cost.hook_around_ns += marker.cost_ns();
  // A thread attaches at its first marker, which is often the begin of an inference.
  if (marker.cost_kind() == OPSTAT_COST_ATTACH) thread.attach_ns += marker.cost_ns();
}

void Ledger::charge_reading(Thread& thread, const Input& marker, const Reading* reading) {
  const EventLayout& layout = context_.layout;
  if (!layout.group || (thread.sampling && !reading)) {
    if (layout.group && !thread.stack.empty()) mark_as_sampled(thread, thread.stack.top());
    return thread.meter.note_marker(marker, nullptr);
  }
  const Meter::Interval interval = thread.meter.read(layout, marker, reading);
  for_each_event(layout.group, [&](size_t event) {
    if (interval.counts[event]) charge(thread, event, interval.counts[event]);
    charge_overhead(thread, event, interval.overhead[event]);
  });
  if (thread.stack.empty()) {
    remainder_of(thread).coverage += interval.coverage;
  } else {
    thread.stack.top().own += interval.coverage;
    thread.stack.top().call.partial |= interval.partial;
  }
}

void Ledger::charge_cpu_time(Thread& thread, uint64_t overhead_ns) {
  if (!thread.running_since || *thread.running_since == context_.now) return;
  const uint64_t ns = context_.now - *std::exchange(thread.running_since, context_.now);
  if (losses_.is_losing_records()) return;  // its switch-out may be among the lost
  thread.recorded.cpu_ns += ns;
  if (const std::optional<size_t> event = context_.layout.cpu_time) {
    charge_overhead(thread, *event, std::min(ns, overhead_ns));
    if (ns > overhead_ns) charge(thread, *event, ns - overhead_ns);
  } else if (Frame* frame = threads_.destination_of(thread).frame; frame && !thread.marks) {
    mark_as_sampled(thread, *frame);
  }
}

void Ledger::charge_running_threads() {
  for (Thread* thread : threads_.running()) charge_cpu_time(*thread);
}

void Ledger::mark_as_sampled(const Thread& thread, Frame& frame) const {
  frame.call.partial |= (context_.layout.group & ~thread.sampling) | context_.layout.unscalable;
  frame.call.sampled |= thread.estimated;
}

Remainder& Ledger::remainder_of(Thread& thread) {
  if (!std::exchange(thread.has_remainder, true)) with_remainder_.push_back(&thread);
  return thread.remainder;
}

void Ledger::write_off(Thread& thread, Frame& frame) {
  Counts counts = std::exchange(frame.call.self, {});
  if (const std::shared_ptr<Cut> cut = std::move(frame.cut)) {
    // Earlier inferences have these already, as the call's pieces.
    Remainder of_none;
    of_none.tid = thread.tid;
    for (size_t event = 0; event < kMaxEvents; ++event) {
      of_none.unattributed[event] = std::min(counts[event], cut->taken.self[event]);
      counts[event] -= of_none.unattributed[event];
    }
    context_.sink.on_remainder(of_none);
  }
  remainder_of(thread).unattributed += counts;
}

void Ledger::flush_remainders() {
  const bool in_gap = std::ranges::any_of(
      threads_.callers(), [](const Thread* caller) { return caller->stack.is_in_gap(); });
  for (Thread* thread : with_remainder_) {
    thread->remainder.tid = thread->tid;
    // What is unattributed may then be of an inference whose markers are dropped.
    if (in_gap && !thread->inference) {
      Remainder of_none;
      of_none.tid = thread->tid;
      of_none.unattributed = std::exchange(thread->remainder.unattributed, {});
      context_.sink.on_remainder(of_none);
    }
    thread->remainder.inference = inferences_.of_thread(*thread);
    if (thread->remainder.inference || !inferences_.has_begun_any())
      thread->remainder.cost.attach_ns = std::exchange(thread->attach_ns, 0);
    context_.sink.on_remainder(thread->remainder);
    thread->remainder = {};
    thread->has_remainder = false;
  }
  with_remainder_.clear();
}

}  // namespace opstat::profile
