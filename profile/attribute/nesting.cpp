// Matches markers into calls and iterations, and names those that do not match.
#include <algorithm>
#include <utility>

#include "profile/attribute/attributor.h"

namespace opstat::profile {
namespace {

using Fate = Mishap::Fate;
using Kind = Frame::Kind;
using Misuse = Mishap::Misuse;

constexpr size_t kTicketsKept = 16'384;

CallRef reference_to(const Frame& frame) {
  return {frame.serial, frame.call.tid, frame.call.site, frame.call.iteration};
}

// How many begins of calls a frame stands for.
uint64_t calls_in(const Frame& frame) {
  return frame.is_help() || frame.kind == Kind::kGap ? 0 : frame.repeats;
}

}  // namespace

void Attributor::consume_marker(const Input& input, const Reading* reading) {
  Thread& marking = thread(input.tid);
  set_marks(marking);
  if (marking.maybe_running) start_running(marking);
  charge_cpu_time(marking, marking.meter.overhead_ns(input));
  if (running_workers_) charge_running_threads();
  // What a thread counted before its ring belongs to the calls that were open then.
  if (input.kind == InputKind::kStart) {
    give_up_all(marking, input.first);
    push_nameless(marking, Kind::kBegunUnseen, input.first, input.time);
    marking.may_be_in_iteration = input.second != 0;
  }
  charge_reading(marking, input, reading);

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
      if (marking.stack.empty() || marking.stack.top().kind != Kind::kGap) {
        push(marking, Kind::kGap, input.time);
      }
      break;
    case InputKind::kResume:
      resume(marking, input);
      break;
    default:
      break;
  }
  update_callers(marking);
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
  frame.sample_losses = sample_losses_.count;
  frame.call.partial = uncertain_events();
  return frame;
}

void Attributor::push_nameless(Thread& thread, Kind kind, uint64_t repeats, uint64_t time) {
  if (repeats) push(thread, kind, time).repeats = repeats;
}

Frame& Attributor::close(Thread& thread, size_t index, uint64_t time, bool scale) {
  Frame& frame = thread.stack.at(index);
  if (frame.record_losses != record_losses_.count) frame.call.partial |= record_events_;
  if (frame.sample_losses != sample_losses_.count) frame.call.partial |= layout_.group;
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
  const bool in_gap = !thread.stack.empty() && thread.stack.top().kind == Kind::kGap;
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
    sink_.on_call(close(thread, *index, input.time).call);
  } else {
    sink_.on_mishap(
        {thread.stack.top().kind == Kind::kBeginLost ? Fate::kLost : Fate::kIncomplete});
    give_up_one(thread, input.time);
  }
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
  if (stack.empty() || stack.top().kind != Kind::kGap) return;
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

void Attributor::issue_ticket(Thread& thread, uint32_t ticket) {
  if (thread.stack.empty() || !thread.stack.top().known()) return;
  Frame& frame = thread.stack.top();
  if (!frame.ticket) frame.ticket = ticket;
  const size_t slot = ticket % kTicketsKept;
  if (tickets_.size() <= slot) tickets_.resize(slot + 1);
  tickets_[slot] = {ticket, reference_to(frame)};
}

std::optional<CallRef> Attributor::redeem(uint32_t ticket) const {
  if (!ticket) return std::nullopt;
  const size_t slot = ticket % kTicketsKept;
  if (slot < tickets_.size() && tickets_[slot].first == ticket) return tickets_[slot].second;
  for (const Thread* caller : callers_) {  // a long call may have outlived the table
    const auto index = caller->stack.find(
        [&](const Frame& frame) { return frame.known() && frame.ticket == ticket; });
    if (index) return reference_to(caller->stack.at(*index));
  }
  return std::nullopt;
}

void Attributor::begin_help(Thread& thread, const Input& input) {
  const std::optional<CallRef> helped = redeem(input.first);
  Frame& frame = push(thread, helped ? Kind::kHelp : Kind::kUnknownHelp, input.time);
  if (!helped) return;
  frame.serial = helped->serial;
  frame.call.tid = helped->tid;
  frame.call.site = helped->site;
  frame.call.iteration = helped->iteration;
}

void Attributor::end_help(Thread& thread, uint64_t time) {
  CallStack& stack = thread.stack;
  if (!stack.empty() && !stack.top().known()) return give_up_one(thread, time);
  const auto index = stack.find([](const Frame& frame) { return frame.is_help(); });
  if (!index) {
    sink_.on_mishap({Fate::kUnmatched, 1, Misuse::kEndWithoutBegin, Mishap::kHelp});
    return;
  }
  cut_short_above(thread, *index, time);
  if (!stack.top().known()) return give_up_one(thread, time);
  // Help for the thread's own call is scaled later, with the rest of that call.
  const bool own = stack.top().call.tid == thread.tid && open_call(stack.top());
  deliver_help(thread, close(thread, *index, time, !own));
}

Frame* Attributor::open_call(const Frame& help) const {
  const auto owner = threads_.find(help.call.tid);
  if (owner == threads_.end()) return nullptr;
  const CallStack& stack = owner->second.stack;
  const auto index = stack.find(
      [&](const Frame& frame) { return frame.kind == Kind::kCall && frame.serial == help.serial; });
  return index ? &stack.at(*index) : nullptr;
}

void Attributor::deliver_help(const Thread& helper, Frame& help) {
  Call& done = help.call;
  Frame* open = open_call(help);
  // A pool's first thread is often the caller itself. It is then no worker, and took no time out.
  const bool own = helper.tid == done.tid;
  if (open && own) {
    open->own += help.own;
    open->of_nested += help.of_nested;
  } else if (open) {
    open->of_nested.ns += help.of_nested.ns;  // and is scaled already
  }
  if (open && own && open == &helper.stack.top()) {
    open->call.nested_wall_ns -= minus_or_zero(done.wall_ns, done.nested_wall_ns);
    open->call.recursed_wall_ns += done.recursed_wall_ns;
  }

  Call late;
  Call& call = open ? open->call : late;
  call.self += done.self;
  call.nested += done.nested;
  call.recursed += done.recursed;
  call.partial |= done.partial | done.skipped;
  call.sampled |= done.sampled;
  call.scaled |= done.scaled;
  Counts helpers_own = done.self;
  for (const WorkerShare& share : done.workers) {
    WorkerShare& kept = call.share_of(share.tid);
    kept.counts += share.counts;
    for (size_t event = 0; event < layout_.count; ++event) {
      helpers_own[event] -= share.counts[event];
      kept.variance[event] += share.variance[event];
    }
  }
  if (!own) call.share_of(helper.tid).counts += helpers_own;
  if (open) return;

  late.part = Call::Part::kLateHelp;
  late.partial = done.partial;  // what it skipped, its call skipped too
  late.site = done.site;
  late.tid = done.tid;
  late.iteration = done.iteration;
  sink_.on_call(late);

  late.part = Call::Part::kAboveLateHelp;
  late.nested += std::exchange(late.self, {});
  late.workers.clear();
  std::vector<OpId> passed{done.site.op};
  for (PathId path = names_.path(done.site.path).parent; path != kRootPath;
       path = names_.path(path).parent) {
    late.site.op = names_.path(path).op;
    late.site.path = path;
    const bool recursion = std::find(passed.begin(), passed.end(), late.site.op) != passed.end();
    late.recursed = recursion ? late.nested : Counts{};
    passed.push_back(late.site.op);
    sink_.on_call(late);
  }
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
  thread.iteration = {next_iteration_++,
                      input.first == 0 && !std::exchange(saw_first_iteration_, true), input.time,
                      0};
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
  sink_.on_iteration_end(*std::exchange(thread.iteration, std::nullopt), whole);
}

}  // namespace opstat::profile
