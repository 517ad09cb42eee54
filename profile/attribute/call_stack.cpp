#include "profile/attribute/call_stack.h"

#include "os/check.h"

namespace opstat::profile {
namespace {

// Its own part and the nested part are scaled apart, so neither is ever a difference of estimates.
void scale_event(Frame& frame, size_t event) {
  Call& call = frame.call;
  const uint64_t own_ns = frame.own.counted_ns(event);
  const uint64_t nested_ns = frame.of_nested.counted_ns(event);
  call.missed[event] =
      1 - static_cast<float>(own_ns + nested_ns) /
              static_cast<float>(std::max<uint64_t>(frame.own.ns + frame.of_nested.ns, 1));
  if (own_ns + nested_ns == 0) {
    call.skipped |= bit(event);
    call.partial &= ~bit(event);
    call.forget(event);
    return;
  }
  call.scaled |= bit(event);
  if (own_ns == 0 || (nested_ns == 0 && frame.of_nested.ns > 0)) call.partial |= bit(event);
  // The workers' parts are scaled already.
  for (const auto& [whole, part] : {std::pair(&Call::self, &WorkerShare::counts),
                                    std::pair(&Call::waiting, &WorkerShare::waiting)}) {
    uint64_t workers = 0;
    for (const WorkerShare& share : call.workers) workers += (share.*part)[event];
    uint64_t& count = (call.*whole)[event];
    if (own_ns) count = workers + scale_up(count - workers, own_ns, frame.own.ns);
  }
  if (nested_ns) call.nested[event] = scale_up(call.nested[event], nested_ns, frame.of_nested.ns);
}

}  // namespace

void make_up_for_gaps(Frame& frame) {
  for_each_event(frame.own.gaps | frame.of_nested.gaps,
                 [&](size_t event) { scale_event(frame, event); });
}

std::vector<Call> CallStack::calls_until(uint64_t time) const {
  CallStack copy;
  copy.helps_ = helps_;
  for (const auto& frame : frames_) copy.frames_.push_back(std::make_unique<Frame>(*frame));
  std::vector<Call> calls(depth());
  for (size_t index = depth(); index-- > 0;)
    calls[index] = copy.remove(index, time, at(index).known()).call;
  return calls;
}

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
  OPSTAT_CHECK(index < depth());
  Frame& frame = at(index);
  Call& call = frame.call;
  // Under a frame that stays, the time from here on belongs to that one.
  const uint64_t end = index + 1 < depth() ? at(index + 1).call.begin_ns : time;
  call.wall_ns = minus_or_zero(end, call.begin_ns);

  if (reported) make_up_for_gaps(frame);

  if (index > 0) {
    Call& parent = at(index - 1).call;
    parent.nested_wall_ns += call.wall_ns;
    // What a thread does for another's call is that call's, and no part of the one it interrupts.
    if (frame.kind != Frame::Kind::kHelp) {
      parent.nested += call.self + call.nested;
      parent.partial |= call.partial;
      parent.sampled |= call.sampled;
      parent.scaled |= call.scaled;
      Coverage& covered = at(index - 1).of_nested;
      const uint64_t ns = frame.own.ns + frame.of_nested.ns;
      covered.ns += ns;
      covered.gaps |= call.skipped;
      for_each_event(call.skipped, [&](size_t event) { covered.missed_ns[event] += ns; });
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
