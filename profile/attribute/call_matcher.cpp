#include "profile/attribute/call_matcher.h"

#include <utility>

namespace opstat::profile {

using Outcome = MarkerError::Outcome;
using Misuse = MarkerError::Misuse;

void CallMatcher::begin(Thread& thread, const Input& marker) {
  // An op that a worker runs belongs to the phase of the call that it helps.
  const bool helps = !thread.stack.empty() && thread.stack.top().kind == Frame::Kind::kHelp;
  const LabelId phase = helps && !thread.phase ? thread.stack.top().call.site.phase : thread.phase;
  const InferenceId inference = inferences_.of_call(thread, thread.stack.depth());

  Frame& frame = frames_.open(thread, Frame::Kind::kCall, marker.time);
  frame.serial = next_serial();
  frame.call.tid = thread.tid;
  frame.call.inference = frame.inference = inference;
  frame.call.site = {marker.op(), marker.shape(), phase,
                     context_.names.intern_path(frame.call.site.path, marker.op())};
  if (!work_.empty()) frame.call.work = work_.find(thread.tid, marker.op(), marker.shape());
}

void CallMatcher::end(Thread& thread, const Input& marker) {
  CallStack& stack = thread.stack;
  const auto index = stack.find([&](const Frame& frame) {
    return frame.kind == Frame::Kind::kCall ? frame.call.site.op == marker.op() : frame.calls() > 0;
  });
  const bool innermost = index && *index + 1 == stack.depth();
  if (!index || (!innermost && !stack.at(*index).known())) {
    end_stray(thread, marker.op());
  } else if (stack.at(*index).known()) {
    frames_.give_up_above(thread, *index, marker.time);
    report(thread, *index, marker.time);
  } else {
    context_.sink.on_marker_error(
        {stack.top().kind == Frame::Kind::kBeginLost ? Outcome::kLost : Outcome::kIncomplete});
    frames_.give_up_one(thread, marker.time);
  }
}

void CallMatcher::report(Thread& thread, size_t index, uint64_t time) {
  if (thread.stack.at(index).cut) cutter_.collect_help(thread.stack.at(index));
  Frame& frame = frames_.close(thread, index, time);
  // A program may learn of a call's work only while the call runs.
  if (!work_.empty())
    frame.call.work = work_.find(thread.tid, frame.call.site.op, frame.call.site.shape);
  if (frame.cut) cutter_.finish(frame);
  help_.remember_ended(reference_to(frame));
  context_.sink.on_call(frame.call);
}

void CallMatcher::end_as(Thread& thread, const Input& marker, HeldSamples& held) {
  const CallStack& stack = thread.stack;
  if (!stack.empty() && stack.top().kind == Frame::Kind::kCall) {
    Site& site = stack.top().call.site;
    const PathId parent =
        stack.depth() > 1 ? stack.at(stack.depth() - 2).call.site.path : kRootPath;
    const PathId path = context_.names.intern_path(parent, marker.op());
    held.on_call_named(stack.top().serial, site.op, path);
    site = {marker.op(), marker.shape(), site.phase, path};
  }
  end(thread, marker);
}

void CallMatcher::end_stray(Thread& thread, OpId op) {
  CallSink& sink = context_.sink;
  if (const auto cut = std::ranges::find(thread.cut_short, op); cut != thread.cut_short.end()) {
    thread.cut_short.erase(cut);
    return sink.on_marker_error({Outcome::kUnmatched});
  }
  for (Thread* other : threads_.callers()) {
    const auto index = other->stack.find([&](const Frame& frame) {
      return frame.kind == Frame::Kind::kCall && frame.call.site.op == op;
    });
    if (!index) continue;
    sink.on_marker_error({Outcome::kUnmatched, 1, Misuse::kOtherThread, op});
    sink.on_marker_error({Outcome::kIncomplete});
    ledger_.charge_cpu_time(*other);
    frames_.give_up(*other, *index, context_.now);
    return threads_.update_lists(*other);
  }
  sink.on_marker_error({Outcome::kUnmatched, 1, Misuse::kEndWithoutBegin, op});
}

void CallMatcher::begin_earlier(Thread& thread, const Input& input) {
  begin(thread, input);
  if (input.time < context_.now)
    thread.stack.top().call.partial |= context_.record_events() | thread.sampling;
}

void CallMatcher::begin_span(Thread& thread, const Input& input) {
  begin(thread, input);
  Frame& frame = thread.stack.top();
  ledger_.mark_as_sampled(thread, frame);
  thread.open_span = frame.serial;
  if (context_.layout.by_accounts) frame.call.partial |= context_.record_events();
  if (input.time >= context_.now) return;
  frame.call.partial |= context_.layout.group | context_.record_events();
  end_span(thread, input.time + input.span_ns());  // the call around it may have ended since
}

void CallMatcher::end_span(Thread& thread, uint64_t time) {
  const uint64_t serial = std::exchange(thread.open_span, 0);
  const auto index = thread.stack.find([&](const Frame& frame) {
    return frame.kind == Frame::Kind::kCall && frame.serial == serial;
  });
  if (!index) return;
  if (*index + 1 == thread.stack.depth()) return report(thread, *index, time);
  // Its times overlap a marked call's. The markers are the better witness.
  context_.sink.on_marker_error(
      {Outcome::kIncomplete, 1, Misuse::kNotNested, thread.stack.at(*index).call.site.op});
  frames_.give_up(thread, *index, time);
}

void CallMatcher::resume(Thread& thread, const Input& marker) {
  CallStack& stack = thread.stack;
  if (!stack.is_in_gap()) return;
  ledger_.flush_remainders();
  frames_.give_up_one(thread, marker.time);
  for (uint64_t ended = marker.calls_ended(); ended > 0 && !stack.empty();) {
    const uint64_t here = std::min(ended, stack.top().repeats);
    ended -= here;
    stack.top().repeats -= here - 1;
    frames_.give_up_one(thread, marker.time);
  }
  if (!stack.empty()) stack.top().call.partial |= context_.layout.group | context_.record_events();
  frames_.open_nameless(thread, Frame::Kind::kBeginLost, marker.calls_begun(), marker.time);
}

}  // namespace opstat::profile
