// The fast way for calls in which nothing else happens: no reading, sample, fault or switch, and no
// other thread that works for them. All they count is CPU time, so they need no frames. The result
// is the same as by nesting.cpp, which a property test checks.
#include "profile/attribute/attributor.h"

namespace opstat::profile {
namespace {

constexpr size_t kDeepest = 16;
constexpr size_t kMostCalls = 512;

struct Sums {
  uint64_t wall_ns = 0;
  uint64_t cpu_ns = 0;
};

struct Open {
  OpId op = kOtherOp;
  LabelId shape = kNoLabel;
  PathId path = kRootPath;
  Sums at_begin;
  Sums nested;
};

// As far as whole outermost calls have been read.
struct Progress {
  size_t inputs = 0;
  size_t calls = 0;
  Sums at_end;
  Sums outermost;
};

Progress read_calls(std::span<const Input> inputs, uint64_t until, uint64_t since, uint64_t cost_ns,
                    PathId outer, Names& names, std::span<PlainCall> out) {
  std::array<Open, kDeepest + 1> stack;
  Open* top = stack.data();
  top->path = outer;
  Progress done;
  Sums clock{since, 0};
  size_t calls = 0;
  for (const Input& input : inputs) {
    if (input.time > until || input.has_reading || input.after_own_work) break;
    clock = {input.time, clock.cpu_ns + minus_or_zero(input.time - clock.wall_ns, cost_ns)};
    if (input.kind == InputKind::kBegin && top != &stack.back()) {
      const PathId path = names.intern_plain_path(top->path, input.first);
      if (path == kOtherPath) break;
      *++top = {input.first, input.second, path, clock, {}};
      continue;
    }
    if (input.kind != InputKind::kEnd || top == stack.data() || top->op != input.first ||
        calls == out.size())
      break;
    const Sums whole{clock.wall_ns - top->at_begin.wall_ns, clock.cpu_ns - top->at_begin.cpu_ns};
    out[calls++] = {top->op,
                    top->shape,
                    top->path,
                    top->at_begin.wall_ns,
                    whole.wall_ns,
                    top->nested.wall_ns,
                    whole.cpu_ns - top->nested.cpu_ns,
                    top->nested.cpu_ns};
    --top;
    top->nested = {top->nested.wall_ns + whole.wall_ns, top->nested.cpu_ns + whole.cpu_ns};
    if (top == stack.data())
      done = {static_cast<size_t>(&input - inputs.data()) + 1, calls, clock, top->nested};
  }
  return done;
}

}  // namespace

bool Attributor::runs_plainly(const Thread& thread) const {
  const CallStack& stack = thread.stack;
  return thread.marks && thread.running_since && !thread.idle && !thread.meter.in_trials() &&
         (thread.sampling || !layout_.group) && !uncertain_events() && !has_running_followers() &&
         stack.depth() + kDeepest < CallStack::kDeepest &&
         (stack.empty() || (stack.top().kind == Frame::Kind::kCall && !stack.top().waiting));
}

size_t Attributor::consume_plain_calls(std::span<const Input> inputs, uint64_t until) {
  if (inputs[0].kind != InputKind::kBegin || inputs[0].time < now_) return 0;
  Thread& marking = thread(inputs[0].tid);
  if (!runs_plainly(marking)) return 0;
  Call* outer = marking.stack.empty() ? nullptr : &marking.stack.top().call;
  plain_calls_.resize(kMostCalls);
  const uint64_t since = *marking.running_since;
  const Progress done = read_calls(inputs, until, since, marking.meter.overhead_ns(inputs[0]),
                                   outer ? outer->site.path : kRootPath, names_, plain_calls_);
  if (done.calls == 0) return 0;

  marking.running_since = now_ = done.at_end.wall_ns;
  const PlainCalls calls{
      {marking.tid, marking.phase, (layout_.group & ~marking.sampling) | layout_.unscalable,
       marking.estimated | thinned_, layout_.cpu_time},
      iteration_for(marking),
      std::span(plain_calls_).first(done.calls)};
  if (const auto cpu = layout_.cpu_time) {
    charge_overhead(marking, *cpu, now_ - since - done.at_end.cpu_ns);
    charge(marking, *cpu, done.at_end.cpu_ns - done.outermost.cpu_ns);
    counted_[*cpu] += done.outermost.cpu_ns;
    if (outer) outer->nested[*cpu] += done.outermost.cpu_ns;
  }
  if (outer) outer->nested_wall_ns += done.outermost.wall_ns;
  charge_reading(marking, inputs[done.inputs - 1], nullptr);
  for (const PlainCall& call : calls.calls.last(std::min(done.calls, ended_.size()))) {
    ended_[ended_count_++ % ended_.size()] = {next_serial_++,
                                              marking.tid,
                                              {call.op, call.shape, marking.phase, call.path},
                                              calls.iteration};
  }
  sink_.on_plain_calls(calls);
  return done.inputs;
}

}  // namespace opstat::profile
