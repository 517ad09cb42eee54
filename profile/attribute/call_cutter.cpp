#include "profile/attribute/call_cutter.h"

#include <utility>

namespace opstat::profile {
namespace {

// An estimate may fall as more of the call is known.
template <typename Numbers>
void take_off(Numbers& numbers, const Numbers& earlier) {
  for (size_t event = 0; event < kMaxEvents; ++event)
    numbers[event] -= std::min(numbers[event], earlier[event]);
}

Call gained_since(const Call& earlier, Call call) {
  for (const auto counts : {&Call::self, &Call::waiting, &Call::nested, &Call::recursed})
    take_off(call.*counts, earlier.*counts);
  for (const auto ns : {&Call::wall_ns, &Call::nested_wall_ns, &Call::recursed_wall_ns,
                        &Call::cpu_wait_ns, &Call::spin_ns})
    call.*ns = minus_or_zero(call.*ns, earlier.*ns);
  take_off(call.variance, earlier.variance);
  // A call's list of workers only grows at its end.
  for (size_t index = 0; index < std::min(call.workers.size(), earlier.workers.size()); ++index) {
    take_off(call.workers[index].counts, earlier.workers[index].counts);
    take_off(call.workers[index].waiting, earlier.workers[index].waiting);
    take_off(call.workers[index].variance, earlier.workers[index].variance);
  }
  std::erase_if(call.workers,
                [](const WorkerShare& share) { return std::ranges::max(share.counts) == 0; });
  for (size_t event = 0; event < kMaxEvents && call.scaled; ++event) {
    uint64_t of_workers = 0;
    for (const WorkerShare& share : call.workers) of_workers += share.counts[event];
    call.self[event] = std::max(call.self[event], of_workers);
  }
  return call;
}

void for_each_help(const std::vector<Thread*>& helpers, const auto& visit) {
  for (Thread* helper : helpers) {
    for (size_t index = 0; index < helper->stack.depth(); ++index) {
      if (helper->stack.at(index).kind == Frame::Kind::kHelp)
        visit(*helper, helper->stack.at(index));
    }
  }
}

}  // namespace

void CallCutter::cut_off_load(uint64_t time) {
  for_each_help(threads_.helpers(),
                [&](Thread& helper, Frame& help) { help_.deliver_so_far(helper, help); });
  for (Thread* caller : threads_.callers()) {
    std::vector<Call> calls = caller->stack.calls_until(time);
    for (size_t index = 0; index < calls.size(); ++index) {
      Frame& frame = caller->stack.at(index);
      if (frame.kind != Frame::Kind::kCall) continue;
      const EventMask partial = frame.cut ? frame.cut->taken.partial : 0;
      frame.cut = std::make_shared<Cut>(Cut{calls[index]});
      frame.cut->taken.partial |= partial;
      calls[index].partial |= partial;
      calls[index].inference = 0;
      context_.sink.on_piece(calls[index]);
    }
  }
}

void CallCutter::cut_at_boundary(uint64_t time) {
  if (threads_.callers().empty()) return;
  for_each_help(threads_.helpers(), [&](Thread& helper, Frame& help) {
    const auto found = help_.find_call(helper, help);
    if (!found) return;
    const InferenceId next = inferences_.of_call(*found->first, found->second);
    if (next == found->first->stack.at(found->second).inference) return;
    help_.deliver_so_far(helper, help);
    // Between two inferences it stays with the last, in case it outlasts its call.
    if (next) help.inference = next;
  });
  for (Thread* caller : threads_.callers()) {
    CallStack& stack = caller->stack;
    std::vector<Call> calls;
    for (size_t index = 0; index < stack.depth(); ++index) {
      Frame& frame = stack.at(index);
      const InferenceId next = inferences_.of_call(*caller, index);
      if (frame.kind != Frame::Kind::kCall || frame.inference == next) continue;
      if (calls.empty()) calls = stack.calls_until(time);
      losses_.mark_losses(frame);
      calls[index].partial |= frame.call.partial;
      give_piece(frame, calls[index]);
      frame.inference = next;
      losses_.start_watching(frame);  // so that one piece's losses do not mark the next
    }
  }
}

void CallCutter::give_piece(Frame& frame, const Call& so_far) {
  if (!frame.cut) frame.cut = std::make_shared<Cut>();
  Cut& cut = *frame.cut;
  Call piece = gained_since(cut.taken, so_far);
  piece.inference = frame.inference ? frame.inference : kBetweenInferences;
  if (!frame.inference || std::exchange(cut.is_counted, true)) {
    piece.part = Call::Part::kLateHelp;
    // Other calls stand in only for what a call has missed.
    piece.partial |= std::exchange(piece.skipped, 0);
    piece.missed = {};
    piece.work.reset();
  }
  context_.sink.on_piece(piece);
  const EventMask partial = cut.taken.partial;
  const EventMask sampled = cut.taken.sampled;
  cut.taken = so_far;
  cut.taken.partial |= partial;
  cut.taken.sampled |= sampled;
}

void CallCutter::collect_help(const Frame& frame) {
  for_each_help(threads_.helpers(), [&](Thread& helper, Frame& help) {
    if (!help.by_op && help.serial == frame.serial) help_.deliver_so_far(helper, help);
  });
}

void CallCutter::finish(Frame& frame) {
  give_piece(frame, frame.call);
  frame.call.partial = frame.cut->taken.partial;
  frame.call.sampled = frame.cut->taken.sampled;
  frame.call.was_cut = true;
}

}  // namespace opstat::profile
