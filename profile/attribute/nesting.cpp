// Matches markers into calls and iterations, and names those that do not match.
#include <opstat/abi.h>

#include <algorithm>
#include <utility>

#include "profile/attribute/attributor.h"

namespace opstat::profile {
namespace {

using Fate = Mishap::Fate;
using Kind = Frame::Kind;
using Misuse = Mishap::Misuse;

// How many begins of calls a frame stands for.
uint64_t calls_in(const Frame& frame) {
  return frame.is_help() || frame.kind == Kind::kGap ? 0 : frame.repeats;
}

}  // namespace

void Attributor::consume_marker(const Input& input, const Reading* reading) {
  Thread& marking = thread(input.tid);
  set_marks(marking);
  if (marking.maybe_running) start_running(marking);
  if (input.kind >= InputKind::kSpanBegin) {  // the thread ran no marker at that time
    charge_running_threads();
    apply_earlier(marking, input);
    return update_callers(marking);
  }
  charge_cpu_time(marking, marking.meter.overhead_ns(input));
  if (has_running_followers()) charge_running_threads();
  // Before the reading: that spans many of the caller's calls, and cannot be split among them.
  set_idle(marking, false);
  // What a thread counted before its ring belongs to the calls that were open then.
  if (input.kind == InputKind::kStart && (!input.amount || marking.stack.is_in_gap())) {
    give_up_all(marking, input.first);
    push_nameless(marking, Kind::kBegunUnseen, input.first, input.time);
    marking.may_be_in_iteration = input.second != 0;
  }
  charge_reading(marking, input, reading);
  apply_marker(marking, input);
  update_callers(marking);
}

void Attributor::apply_marker(Thread& marking, const Input& input) {
  switch (input.kind) {
    case InputKind::kBegin:
      begin_call(marking, input);
      break;
    case InputKind::kEnd:
      end_call(marking, input);
      break;
    case InputKind::kHelpBegin:
      begin_help(marking, input);
      break;
    case InputKind::kHelpOpBegin:
      begin_help_by_op(marking, input);
      break;
    case InputKind::kEndAs:
      end_call_as(marking, input);
      break;
    case InputKind::kWaitBegin:
    case InputKind::kWaitEnd:
      if (!marking.stack.empty()) marking.stack.top().waiting = input.kind == InputKind::kWaitBegin;
      break;
    case InputKind::kIdle:
      set_idle(marking, follow_workers_ && marking.stack.empty());
      break;
    case InputKind::kHelpEnd:
      end_help(marking, input.time);
      break;
    case InputKind::kTicket:
      issue_ticket(marking, input.first);
      break;
    case InputKind::kPhase:
      marking.phase = input.first;
      break;
    case InputKind::kIterationBegin:
      begin_iteration(marking, input);
      break;
    case InputKind::kIterationEnd:
      if (!marking.iteration && !marking.may_be_in_iteration) {
        sink_.on_mishap({Fate::kUnmatched, 1, Misuse::kEndWithoutBegin, Mishap::kIteration});
      }
      end_iteration(marking, input.time, true);
      break;
    case InputKind::kGap:
      end_iteration(marking, input.time, false);
      marking.may_be_in_iteration = true;
      ended_count_ = 0;  // or help for its dropped calls would go to earlier ones
      flush_remainders();
      if (!marking.stack.is_in_gap()) push(marking, Kind::kGap, input.time);
      break;
    case InputKind::kResume:
      resume(marking, input);
      break;
    default:
      break;
  }
}

void Attributor::update_callers(Thread& thread) {
  const bool is_caller = thread.stack.has_own_call();
  if (std::exchange(thread.listed_as_caller, is_caller) == is_caller) return;
  if (is_caller) {
    callers_.push_back(&thread);
  } else {
    std::erase(callers_, &thread);
  }
}

Frame& Attributor::push(Thread& thread, Kind kind, uint64_t time) {
  CallStack& stack = thread.stack;
  // The outermost calls make way. So a program that leaks begins still gets its later calls right.
  if (stack.depth() > CallStack::kDeepest) {
    for (const size_t index : {0U, 1U}) {
      if (stack.at(index).kind == Kind::kCall) {
        sink_.on_mishap({Fate::kNone, 1, Misuse::kTooDeep, stack.at(index).call.site.op});
      }
    }
    const uint64_t repeats = stack.at(1).repeats;
    give_up(thread, 1, time);
    remainder_of(thread).unattributed += std::exchange(stack.at(0).call.self, {});
    stack.lose_outermost(repeats);
  }
  Frame& frame = stack.push(kind, time);
  frame.record_losses = record_losses_.count;
  frame.call.partial = uncertain_events();
  frame.call.sampled = thinned_;
  return frame;
}

void Attributor::push_nameless(Thread& thread, Kind kind, uint64_t repeats, uint64_t time) {
  if (repeats) push(thread, kind, time).repeats = repeats;
}

Frame& Attributor::close(Thread& thread, size_t index, uint64_t time, bool scale) {
  Frame& frame = thread.stack.at(index);
  if (frame.record_losses != record_losses_.count) frame.call.partial |= record_events_;
  return thread.stack.remove(index, time, scale);
}

void Attributor::give_up(Thread& thread, size_t index, uint64_t time) {
  remainder_of(thread).unattributed += thread.stack.remove(index, time, false).call.self;
}

void Attributor::give_up_one(Thread& thread, uint64_t time) {
  if (--thread.stack.top().repeats == 0) give_up(thread, thread.stack.depth() - 1, time);
}

void Attributor::cut_short_above(Thread& thread, size_t index, uint64_t time) {
  while (thread.stack.depth() > index + 1) {
    const Frame& frame = thread.stack.top();
    const OpId op = frame.is_help() ? Mishap::kHelp : frame.call.site.op;
    sink_.on_mishap(
        {frame.is_help() ? Fate::kNone : Fate::kIncomplete, frame.repeats, Misuse::kNotNested, op});
    if (thread.cut_short.size() == CallStack::kDeepest) thread.cut_short.clear();
    thread.cut_short.push_back(op);
    give_up(thread, thread.stack.depth() - 1, time);
  }
}

// The calls that will still end are counted then.
void Attributor::give_up_all(Thread& thread, uint64_t still_to_end) {
  // The program has counted the calls that ended in a gap, and we cannot tell which those are.
  const bool in_gap = thread.stack.is_in_gap();
  uint64_t calls = 0;
  while (!thread.stack.empty()) {
    calls += calls_in(thread.stack.top());
    give_up(thread, thread.stack.depth() - 1, now_);
  }
  if (!in_gap && calls > still_to_end) sink_.on_mishap({Fate::kIncomplete, calls - still_to_end});
  end_iteration(thread, now_, false);
  update_callers(thread);
}

void Attributor::begin_call(Thread& thread, const Input& input) {
  const Frame* outer = thread.stack.empty() ? nullptr : &thread.stack.top();
  // An op that a helper runs belongs to the helped call's iteration and phase.
  const bool inherits = outer && outer->kind == Kind::kHelp;
  const IterationId iteration = inherits ? outer->call.iteration : iteration_for(thread);
  const LabelId phase = inherits && !thread.phase ? outer->call.site.phase : thread.phase;

  Frame& frame = push(thread, Kind::kCall, input.time);
  frame.serial = next_serial_++;
  frame.call.tid = thread.tid;
  frame.call.iteration = iteration;
  frame.call.site = {input.first, input.second, phase,
                     names_.intern_path(frame.call.site.path, input.first)};
}

void Attributor::end_call(Thread& thread, const Input& input) {
  const auto index = thread.stack.find([&](const Frame& frame) {
    return frame.kind == Kind::kCall ? frame.call.site.op == input.first : calls_in(frame) > 0;
  });
  const bool innermost = index && *index + 1 == thread.stack.depth();
  if (!index || (!innermost && !thread.stack.at(*index).known())) {
    end_stray(thread, input.first);
  } else if (thread.stack.at(*index).known()) {
    cut_short_above(thread, *index, input.time);
    report_call(thread, *index, input.time);
  } else {
    sink_.on_mishap(
        {thread.stack.top().kind == Kind::kBeginLost ? Fate::kLost : Fate::kIncomplete});
    give_up_one(thread, input.time);
  }
}

void Attributor::report_call(Thread& thread, size_t index, uint64_t time) {
  const Frame& frame = close(thread, index, time);
  ended_[ended_count_++ % ended_.size()] = reference_to(frame);
  sink_.on_call(frame.call);
}

void Attributor::end_call_as(Thread& thread, const Input& input) {
  const CallStack& stack = thread.stack;
  if (!stack.empty() && stack.top().kind == Kind::kCall) {
    Site& site = stack.top().call.site;
    const PathId parent =
        stack.depth() > 1 ? stack.at(stack.depth() - 2).call.site.path : kRootPath;
    site = {input.first, input.second, site.phase, names_.intern_path(parent, input.first)};
  }
  end_call(thread, input);
}

void Attributor::apply_earlier(Thread& thread, const Input& input) {
  const bool late = input.time < now_;
  if (input.kind == InputKind::kSpanBegin) {
    begin_span(thread, input);
  } else if (input.kind == InputKind::kSpanEnd) {
    end_span(thread, input.time);
  } else if (input.kind == InputKind::kEarlierBegin) {
    begin_call(thread, input);
    if (late) thread.stack.top().call.partial |= record_events_ | thread.sampling;
  } else {
    begin_iteration(thread, input);
  }
  // A mean leaves out an iteration whose calls have missed their counts.
  thread.iteration_was_late = thread.iteration && (thread.iteration_was_late || late);
}

void Attributor::begin_span(Thread& thread, const Input& input) {
  const bool late = input.time < now_;
  begin_call(thread, input);
  Frame& frame = thread.stack.top();
  note_sampling(thread, frame);
  if (late) frame.call.partial |= layout_.group | record_events_;
  thread.open_span = frame.serial;
  if (!late) return;
  // What it counted has gone to the call around it, which may have ended since.
  end_span(thread, input.time + input.amount);
}

void Attributor::end_span(Thread& thread, uint64_t time) {
  const uint64_t serial = std::exchange(thread.open_span, 0);
  const auto index = thread.stack.find(
      [&](const Frame& frame) { return frame.kind == Kind::kCall && frame.serial == serial; });
  if (!index) return;
  if (*index + 1 == thread.stack.depth()) return report_call(thread, *index, time);
  // Its times overlap a marked call's. The markers are the better witness.
  sink_.on_mishap({Fate::kIncomplete, 1, Misuse::kNotNested, thread.stack.at(*index).call.site.op});
  give_up(thread, *index, time);
}

void Attributor::end_stray(Thread& thread, OpId op) {
  const auto cut = std::find(thread.cut_short.begin(), thread.cut_short.end(), op);
  if (cut != thread.cut_short.end()) {
    thread.cut_short.erase(cut);
    sink_.on_mishap({Fate::kUnmatched});
    return;
  }
  for (Thread* other : callers_) {
    const auto index = other->stack.find(
        [&](const Frame& frame) { return frame.kind == Kind::kCall && frame.call.site.op == op; });
    if (!index) continue;
    sink_.on_mishap({Fate::kUnmatched, 1, Misuse::kOtherThread, op});
    sink_.on_mishap({Fate::kIncomplete});
    charge_cpu_time(*other);
    give_up(*other, *index, now_);
    update_callers(*other);
    return;
  }
  sink_.on_mishap({Fate::kUnmatched, 1, Misuse::kEndWithoutBegin, op});
}

void Attributor::resume(Thread& thread, const Input& input) {
  CallStack& stack = thread.stack;
  if (!stack.is_in_gap()) return;
  flush_remainders();
  give_up_one(thread, input.time);
  for (uint64_t ended = input.first; ended > 0 && !stack.empty();) {
    const uint64_t here = std::min(ended, stack.top().repeats);
    ended -= here;
    stack.top().repeats -= here - 1;
    give_up_one(thread, input.time);
  }
  if (!stack.empty()) stack.top().call.partial |= layout_.group | record_events_;
  push_nameless(thread, Kind::kBeginLost, input.second, input.time);
}

// A thread without an iteration of its own works for the oldest that is open.
IterationId Attributor::iteration_for(const Thread& thread) const {
  if (thread.iteration) return thread.iteration->id;
  return open_iterations_.empty() ? 0 : open_iterations_.front();
}

void Attributor::begin_iteration(Thread& thread, const Input& input) {
  if (thread.iteration) {
    sink_.on_mishap({Fate::kUnmatched, 1, Misuse::kNotNested, Mishap::kIteration});
    end_iteration(thread, input.time, false);
  }
  charge_running_threads();
  flush_remainders();
  const uint32_t kind = input.first;
  const bool may_end_load =
      kind == OPSTAT_ITERATION_FIRST || kind == OPSTAT_ITERATION_PROGRAMS_FIRST;
  const bool ends_load = may_end_load && !has(loads_ended_, kind);
  if (ends_load) loads_ended_ |= bit(kind);
  thread.iteration = {next_iteration_++,
                      ends_load || kind == OPSTAT_ITERATION_MODELS_FIRST,
                      ends_load,
                      input.time,
                      0,
                      thread.phase};
  open_iterations_.push_back(thread.iteration->id);
  sink_.on_iteration_begin(*thread.iteration);
}

void Attributor::end_iteration(Thread& thread, uint64_t time, bool whole) {
  thread.may_be_in_iteration = false;
  if (!thread.iteration) return;
  charge_running_threads();
  flush_remainders();
  thread.iteration->end_ns = time;
  std::erase(open_iterations_, thread.iteration->id);
  const bool late = std::exchange(thread.iteration_was_late, false);
  sink_.on_iteration_end(*std::exchange(thread.iteration, std::nullopt), whole && !late);
}

}  // namespace opstat::profile
