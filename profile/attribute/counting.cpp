// Turns readings and kernel records into counts, and applies the rule to them.
#include <algorithm>
#include <utility>

#include "profile/attribute/attributor.h"

namespace opstat::profile {
namespace {

constexpr uint64_t kExitMemoryNs = 1'000'000'000;

EventMask bit(std::optional<size_t> event) { return event ? EventMask{1} << *event : 0; }

}  // namespace

Attributor::Attributor(EventLayout layout, bool follow_workers, Names& names, CallSink& sink)
    : layout_(std::move(layout)),
      follow_workers_(follow_workers),
      names_(names),
      sink_(sink),
      record_events_(bit(layout_.faults) | bit(layout_.cpu_time)) {
  for (const size_t event : layout_.group) group_events_ |= bit(event);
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
    case InputKind::kFault: {
      Thread& faulting = thread(input.tid);
      if (faulting.maybe_running) start_running(faulting);
      if (!layout_.faults) break;
      if (input.time < now_) {
        charge_unattributed(faulting, *layout_.faults, 1);
      } else {
        charge(faulting, *layout_.faults, 1);
      }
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
      charge_running_threads();
      for (auto& [tid, each] : threads_) {
        give_up_all(each, 0);
        if (tid != input.tid) stop_running(each);
      }
      if (!thread(input.tid).running_since) start_running(thread(input.tid));
      break;
    case InputKind::kLossBegin:
      charge_running_threads();
      ++losses_;
      ++open_losses_;
      break;
    case InputKind::kLossEnd:
      open_losses_ -= open_losses_ > 0;
      stop_all_running();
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

Frame* Attributor::innermost_for(const Thread& thread) const {
  if (!thread.stack.empty()) return &thread.stack.top();
  if (!thread.marks && follow_workers_ && callers_.size() == 1) return &callers_[0]->stack.top();
  return nullptr;
}

void Attributor::charge(Thread& thread, size_t event, uint64_t amount) {
  Frame* frame = innermost_for(thread);
  if (frame && frame->known()) {
    counted_[event] += amount;
    frame->call.self[event] += amount;
    if (!thread.marks) {
      frame->call.share_of(thread.tid)[event] += amount;
      frame->call.partial |= group_events_;  // it reads no counters
    }
  } else if (frame) {
    frame->call.nested[event] += amount;  // it is still inside the calls around this frame
    charge_unattributed(thread, event, amount);
  } else if (!thread.marks && follow_workers_ && !callers_.empty()) {
    charge_unattributed(thread, event, amount);
  } else {
    counted_[event] += amount;
    remainder_of(thread).outside_ops[event] += amount;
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
  for (Thread* thread : with_remainder_) {
    thread->remainder.tid = thread->tid;
    thread->remainder.iteration = iteration_for(*thread);
    sink_.on_remainder(thread->remainder);
    thread->remainder = {};
    thread->has_remainder = false;
  }
  with_remainder_.clear();
}

void Attributor::charge_reading(Thread& thread, const Reading* reading) {
  if (layout_.group.empty()) return;
  const std::optional<Reading>& last = thread.last_reading;
  // The time that a group was enabled but not running grows only when it is multiplexed out.
  bool whole = reading && last &&
               reading->enabled_ns - reading->running_ns == last->enabled_ns - last->running_ns;
  for (size_t member = 0; reading && last && member < layout_.group.size(); ++member) {
    if (reading->values[member] >= last->values[member]) {
      charge(thread, layout_.group[member], reading->values[member] - last->values[member]);
    } else {
      whole = false;  // the program has reset its counter
    }
  }
  if (!whole && !thread.stack.empty()) thread.stack.top().call.partial |= group_events_;
  thread.last_reading = reading ? std::optional(*reading) : std::nullopt;
}

void Attributor::charge_cpu_time(Thread& thread) {
  if (!thread.running_since || *thread.running_since == now_) return;
  const uint64_t since = *std::exchange(thread.running_since, now_);
  if (open_losses_) return;  // its switch-out may be among the lost
  if (layout_.cpu_time) {
    charge(thread, *layout_.cpu_time, now_ - since);
  } else if (Frame* frame = innermost_for(thread); frame && !thread.marks) {
    frame->call.partial |= group_events_;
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
  if (open_losses_) return record_events_;
  return maybe_running_ ? bit(layout_.cpu_time) : 0;
}

void Attributor::end_thread(Thread& thread, const Reading* last_reading) {
  charge_running_threads();
  stop_running(thread);
  if (last_reading && !thread.marks && follow_workers_ && saw_calls()) {
    // One reading for its whole life, in which it may have worked for any call.
    for (size_t member = 0; member < layout_.group.size(); ++member) {
      charge_unattributed(thread, layout_.group[member], last_reading->values[member]);
    }
  } else if (last_reading) {
    charge_reading(thread, last_reading);
  }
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
