#include "profile/attribute/call_stack.h"

namespace opstat::profile {

Frame& CallStack::push(Frame::Kind kind, uint64_t time) {
  if (spare_.empty()) spare_.push_back(std::make_unique<Frame>());
  frames_.push_back(std::move(spare_.back()));
  spare_.pop_back();

  Frame& frame = top();
  std::vector<WorkerShare> workers = std::move(frame.call.workers);  // keeps its capacity
  workers.clear();
  frame = Frame{};
  frame.kind = kind;
  frame.call.workers = std::move(workers);
  frame.call.begin_ns = time;
  if (depth() > 1) frame.call.site.path = at(depth() - 2).call.site.path;
  helps_ += frame.is_help();
  return frame;
}

Frame& CallStack::remove(size_t index, uint64_t time, bool reported) {
  Frame& frame = at(index);
  Call& call = frame.call;
  // Under a frame that stays, the time from here on belongs to that one.
  const uint64_t end = index + 1 < depth() ? at(index + 1).call.begin_ns : time;
  call.wall_ns = minus_or_zero(end, call.begin_ns);

  if (index > 0) {
    Call& parent = at(index - 1).call;
    parent.nested_wall_ns += call.wall_ns;
    // What a thread does for another's call is that call's, and no part of the one it interrupts.
    if (frame.kind != Frame::Kind::kHelp) {
      parent.nested += call.self + call.nested;
      parent.partial |= call.partial;
    }
  }
  for (size_t outer = index; frame.kind == Frame::Kind::kCall && outer-- > 0;) {
    Call& same = at(outer).call;
    if (!at(outer).known()) continue;
    if (same.site.op != call.site.op) {
      if (at(outer).is_help()) break;
      continue;
    }
    same.recursed += reported ? call.self + call.nested : call.recursed;
    same.recursed_wall_ns += reported ? call.wall_ns : call.recursed_wall_ns;
    break;
  }

  helps_ -= frame.is_help();
  spare_.push_back(std::move(frames_[index]));
  frames_.erase(frames_.begin() + static_cast<ptrdiff_t>(index));
  return frame;
}

void CallStack::lose_outermost(uint64_t repeats) {
  Frame& outermost = at(0);
  helps_ -= outermost.is_help();
  outermost.kind = Frame::Kind::kBeginLost;
  outermost.repeats += repeats;
}

}  // namespace opstat::profile
