// Turns readings and kernel records into counts, and applies the rule to them.
#include <algorithm>
#include <utility>

#include "profile/attribute/attributor.h"

namespace opstat::profile {
namespace {

constexpr uint64_t kExitMemoryNs = 1'000'000'000;

EventMask mask_of(std::optional<size_t> event) { return event ? bit(*event) : 0; }

}  // namespace

Attributor::Attributor(EventLayout layout, bool follow_workers, Names& names, CallSink& sink)
    : names_(names), sink_(sink) {
  configure(layout, follow_workers, 0);
}

void Attributor::configure(const EventLayout& layout, bool follow_workers, EventMask fresh) {
  layout_ = layout;
  follow_workers_ = follow_workers;
  record_events_ = mask_of(layout.faults) | mask_of(layout.cpu_time);
  thinned_ = 0;
  for_each_event(fresh, [&](size_t event) { sample_sums_[event] = {}; });
  for (auto& [tid, each] : threads_) {
    each.meter.forget_readings();
    for (size_t index = 0; index < each.stack.depth(); ++index) {
      Call& call = each.stack.at(index).call;
      for_each_event(fresh, [&](size_t event) { call.forget(event); });
      call.partial |= fresh;
    }
  }
}

Attributor::Thread& Attributor::thread(uint32_t tid) {
  if (!last_thread_ || last_thread_->tid != tid) {
    last_thread_ = &threads_[tid];
    last_thread_->tid = tid;
  }
  return *last_thread_;
}

void Attributor::set_marks(Thread& thread) {
  if (thread.marks) return;
  thread.marks = true;
  running_workers_ -= thread.running_since.has_value();
}

void Attributor::set_idle(Thread& thread, bool idle) {
  idle_threads_ -= std::exchange(thread.idle, idle);
  idle_threads_ += idle;
}

void Attributor::consume(const Input& input, const Reading* reading) {
  now_ = std::max(now_, input.time);
  if (input.kind < InputKind::kFault) {
    consume_marker(input, reading);
  } else {
    consume_record(input, reading);
  }
}

void Attributor::consume_record(const Input& input, const Reading* reading) {
  if (input.kind == InputKind::kThreadStart || input.kind == InputKind::kExec) {
    exit_times_.erase(input.tid);
  }
  if (exit_times_.contains(input.tid) && !threads_.contains(input.tid)) return;

  switch (input.kind) {
    case InputKind::kFault:
    case InputKind::kTimer: {
      Thread& running = thread(input.tid);
      if (running.maybe_running) start_running(running);
      if (input.kind == InputKind::kTimer) return note_timer(running, input);
      if (layout_.faults) charge_sample(running, input, *layout_.faults);
      break;
    }
    case InputKind::kSwitchIn:
      start_running(thread(input.tid));
      break;
    case InputKind::kSwitchOut:
      charge_cpu_time(thread(input.tid));
      stop_running(thread(input.tid));
      break;
    case InputKind::kThreadExit:
      end_thread(thread(input.tid), reading);
      exit_times_[input.tid] = now_;
      break;
    case InputKind::kExec:
      loads_ended_ = 0;
      charge_running_threads();
      for (auto& [tid, each] : threads_) {
        give_up_all(each, 0);
        set_idle(each, false);
        if (tid != input.tid) stop_running(each);
      }
      if (!thread(input.tid).running_since) start_running(thread(input.tid));
      break;
    case InputKind::kSampling:
      set_sampling(thread(input.tid), input.first, input.second);
      break;
    case InputKind::kSample:
      charge_sample(thread(input.tid), input, input.first);
      break;
    case InputKind::kUnsampled:
      if (reading) charge_unsampled(thread(input.tid), *reading);
      set_sampling(thread(input.tid), 0, 0);
      break;
    case InputKind::kLossBegin:
    case InputKind::kLossEnd:
      consume_loss(input);
      break;
    case InputKind::kThinning:
      set_thinning(input.first != 0);
      break;
    case InputKind::kMaybeRunning:
      if (Thread& runnable = thread(input.tid); !runnable.running_since) {
        maybe_running_ += !std::exchange(runnable.maybe_running, true);
      }
      break;
    default:
      break;
  }
}

void Attributor::consume_loss(const Input& input) {
  if (input.first) return consume_sample_loss(input);
  charge_running_threads();
  if (input.kind == InputKind::kLossBegin) {
    ++record_losses_.count;
    ++record_losses_.open;
    return;
  }
  record_losses_.open -= record_losses_.open > 0;
  stop_all_running();
}

Frame* Attributor::innermost_for(const Thread& thread) const {
  if (!thread.stack.empty()) return &thread.stack.top();
  if (!thread.marks && follow_workers_ && callers_.size() == 1) return &callers_[0]->stack.top();
  for (size_t index = 0; thread.idle && index < callers_.size(); ++index) {
    if (callers_[index]->tid == thread.last_helped) return &callers_[index]->stack.top();
  }
  return nullptr;
}

bool Attributor::may_work_for_any(const Thread& thread) const {
  return !thread.marks && follow_workers_ && !callers_.empty();
}

void Attributor::charge(Thread& thread, size_t event, uint64_t amount, bool spins) {
  Frame* frame = innermost_for(thread);
  if (frame && frame->known()) {
    counted_[event] += amount;
    frame->call.self[event] += amount;
    const bool from_outside = thread.stack.empty();
    const uint64_t waiting = spins || (from_outside ? thread.idle : frame->waiting) ? amount : 0;
    frame->call.waiting[event] += waiting;
    if (from_outside) {
      WorkerShare& share = frame->call.share_of(thread.tid);
      share.counts[event] += amount;
      share.waiting[event] += waiting;
    }
    if (!thread.marks || thread.sampling) note_sampling(thread, *frame);
  } else if (frame) {
    frame->call.nested[event] += amount;  // it is still inside the calls around this frame
    charge_unattributed(thread, event, amount);
  } else if (may_work_for_any(thread)) {
    charge_unattributed(thread, event, amount);
  } else {
    counted_[event] += amount;
    remainder_of(thread).outside_ops[event] += amount;
    if (!thread.marks || thread.sampling) thread.remainder.from_samples[event] += amount;
  }
}

void Attributor::charge_unattributed(Thread& thread, size_t event, uint64_t amount) {
  counted_[event] += amount;
  remainder_of(thread).unattributed[event] += amount;
}

Remainder& Attributor::remainder_of(Thread& thread) {
  if (!std::exchange(thread.has_remainder, true)) with_remainder_.push_back(&thread);
  return thread.remainder;
}

void Attributor::flush_remainders() {
  const bool in_gap = std::any_of(callers_.begin(), callers_.end(),
                                  [](const Thread* caller) { return caller->stack.is_in_gap(); });
  for (Thread* thread : with_remainder_) {
    thread->remainder.tid = thread->tid;
    // What is unattributed may then be of an iteration whose markers are dropped.
    if (in_gap && !thread->iteration) {
      Remainder of_none;
      of_none.tid = thread->tid;
      of_none.unattributed = std::exchange(thread->remainder.unattributed, {});
      sink_.on_remainder(of_none);
    }
    thread->remainder.iteration = iteration_for(*thread);
    sink_.on_remainder(thread->remainder);
    thread->remainder = {};
    thread->has_remainder = false;
  }
  with_remainder_.clear();
}

void Attributor::charge_overhead(Thread& thread, size_t event, uint64_t amount) {
  if (amount == 0) return;
  counted_[event] += amount;
  Remainder& remainder = remainder_of(thread);
  remainder.outside_ops[event] += amount;
  remainder.marker_overhead[event] += amount;
}

void Attributor::charge_reading(Thread& thread, const Input& input, const Reading* reading) {
  if (!layout_.group || (thread.sampling && !reading)) {
    if (layout_.group && !thread.stack.empty()) note_sampling(thread, thread.stack.top());
    return thread.meter.note_marker(input, nullptr);
  }
  const Meter::Interval interval = thread.meter.read(layout_, input, reading);
  for_each_event(layout_.group, [&](size_t event) {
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

void Attributor::charge_cpu_time(Thread& thread, uint64_t overhead_ns) {
  if (!thread.running_since || *thread.running_since == now_) return;
  const uint64_t ns = now_ - *std::exchange(thread.running_since, now_);
  if (record_losses_.open) return;  // its switch-out may be among the lost
  if (layout_.cpu_time) {
    charge_overhead(thread, *layout_.cpu_time, std::min(ns, overhead_ns));
    if (ns > overhead_ns) charge(thread, *layout_.cpu_time, ns - overhead_ns);
  } else if (Frame* frame = innermost_for(thread); frame && !thread.marks) {
    note_sampling(thread, *frame);
  }
}

void Attributor::charge_running_threads() {
  for (Thread* thread : running_) charge_cpu_time(*thread);
}

void Attributor::start_running(Thread& thread) {
  stop_running(thread);
  thread.running_since = now_;
  running_.push_back(&thread);
  running_workers_ += !thread.marks;
}

void Attributor::stop_running(Thread& thread) {
  maybe_running_ -= std::exchange(thread.maybe_running, false);
  if (!std::exchange(thread.running_since, std::nullopt)) return;
  std::erase(running_, &thread);
  running_workers_ -= !thread.marks;
}

void Attributor::stop_all_running() {
  while (!running_.empty()) stop_running(*running_.back());
}

EventMask Attributor::uncertain_events() const {
  return (record_losses_.open ? record_events_ : 0) | losing_samples_ |
         (maybe_running_ ? mask_of(layout_.cpu_time) : 0);
}

void Attributor::end_thread(Thread& thread, const Reading* last_reading) {
  charge_running_threads();
  stop_running(thread);
  set_idle(thread, false);
  if (last_reading)
    charge_reading(thread, {now_, thread.tid, InputKind::kThreadExit}, last_reading);
  give_up_all(thread, 0);
  flush_remainders();
  last_thread_ = nullptr;
  threads_.erase(thread.tid);
}

void Attributor::settle(uint64_t time) {
  now_ = std::max(now_, time);
  charge_running_threads();
  flush_remainders();
  std::erase_if(exit_times_, [&](const auto& exit) { return exit.second + kExitMemoryNs < now_; });
}

void Attributor::finish() {
  stop_all_running();
  while (!threads_.empty()) end_thread(threads_.begin()->second, nullptr);
}

Counts Attributor::in_open_calls() const {
  Counts counts;
  for (const auto& [tid, thread] : threads_) {
    for (size_t i = 0; i < thread.stack.depth(); ++i) counts += thread.stack.at(i).call.self;
  }
  return counts;
}

Counts Attributor::at_last_markers() const {
  Counts counts;
  for (const auto& [tid, thread] : threads_) counts += thread.meter.last_values();
  return counts;
}

uint64_t Attributor::open_calls() const {
  uint64_t calls = 0;
  for (const Thread* thread : callers_) {
    for (size_t i = 0; i < thread->stack.depth(); ++i) {
      calls += thread->stack.at(i).kind == Frame::Kind::kCall;
    }
  }
  return calls;
}

}  // namespace opstat::profile
