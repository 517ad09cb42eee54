#include "profile/attribute/frames.h"

namespace opstat::profile {

Frame& Frames::open(Thread& thread, Frame::Kind kind, uint64_t time) {
  CallStack& stack = thread.stack;
  // The outermost calls make way. So a program that leaks begins still gets its later calls right.
  if (stack.depth() > CallStack::kDeepest) {
    for (const size_t index : {0U, 1U}) {
      if (stack.at(index).kind != Frame::Kind::kCall) continue;
      context_.sink.on_marker_error({MarkerError::Outcome::kNone, 1, MarkerError::Misuse::kTooDeep,
                                     stack.at(index).call.site.op});
    }
    const uint64_t repeats = stack.at(1).repeats;
    give_up(thread, 1, time);
    ledger_.write_off(thread, stack.at(0));
    stack.lose_outermost(repeats);
  }
  Frame& frame = stack.push(kind, time);
  losses_.start_watching(frame);
  return frame;
}

void Frames::open_nameless(Thread& thread, Frame::Kind kind, uint64_t repeats, uint64_t time) {
  if (repeats) open(thread, kind, time).repeats = repeats;
}

Frame& Frames::close(Thread& thread, size_t index, uint64_t time, bool scale) {
  losses_.mark_losses(thread.stack.at(index));
  unseen_time_.judge(thread.stack.at(index), time);
  return thread.stack.remove(index, time, scale);
}

void Frames::give_up(Thread& thread, size_t index, uint64_t time) {
  ledger_.write_off(thread, thread.stack.remove(index, time, false));
}

void Frames::give_up_one(Thread& thread, uint64_t time) {
  if (--thread.stack.top().repeats == 0) give_up(thread, thread.stack.depth() - 1, time);
}

void Frames::give_up_above(Thread& thread, size_t index, uint64_t time) {
  while (thread.stack.depth() > index + 1) {
    const Frame& frame = thread.stack.top();
    const OpId op = frame.is_help() ? MarkerError::kHelp : frame.call.site.op;
    context_.sink.on_marker_error(
        {frame.is_help() ? MarkerError::Outcome::kNone : MarkerError::Outcome::kIncomplete,
         frame.repeats, MarkerError::Misuse::kNotNested, op});
    if (thread.cut_short.size() == CallStack::kDeepest) thread.cut_short.clear();
    thread.cut_short.push_back(op);
    give_up(thread, thread.stack.depth() - 1, time);
  }
}

void Frames::give_up_all(Thread& thread, uint64_t still_to_end) {
  // The program has counted the calls that ended in a gap, and we cannot tell which those are.
  const bool in_gap = thread.stack.is_in_gap();
  uint64_t calls = 0;
  while (!thread.stack.empty()) {
    calls += thread.stack.top().calls();
    give_up(thread, thread.stack.depth() - 1, context_.now);
  }
  if (!in_gap && calls > still_to_end)
    context_.sink.on_marker_error({MarkerError::Outcome::kIncomplete, calls - still_to_end});
}

}  // namespace opstat::profile
