#include "profile/attribute/plain_calls.h"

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
      const PathId path = names.intern_plain_path(top->path, input.op());
      if (path == kOtherPath) break;
      *++top = {input.op(), input.shape(), path, clock, {}};
      continue;
    }
    if (input.kind != InputKind::kEnd || top == stack.data() || top->op != input.op() ||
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

bool PlainCallReader::runs_plainly(const Thread& thread) const {
  const CallStack& stack = thread.stack;
  return thread.marks && thread.running_since && !thread.idle && !thread.meter.in_trials() &&
         (thread.sampling || !context_.layout.group) && !losses_.uncertain_events() &&
         !threads_.has_running_followers() && stack.depth() + kDeepest < CallStack::kDeepest &&
         (stack.empty() || (stack.top().kind == Frame::Kind::kCall && !stack.top().waiting));
}

size_t PlainCallReader::read(std::span<const Input> inputs, uint64_t until) {
  if (inputs[0].kind != InputKind::kBegin || inputs[0].time < context_.now) return 0;
  Thread& thread = threads_[inputs[0].tid];
  if (!runs_plainly(thread)) return 0;
  const EventLayout& layout = context_.layout;
  Call* outer = thread.stack.empty() ? nullptr : &thread.stack.top().call;
  read_.resize(kMostCalls);
  const uint64_t since = *thread.running_since;
  const Progress done = read_calls(inputs, until, since, thread.meter.overhead_ns(inputs[0]),
                                   outer ? outer->site.path : kRootPath, context_.names, read_);
  if (done.calls == 0) return 0;

  thread.running_since = context_.now = done.at_end.wall_ns;
  const PlainCalls calls{
      {thread.tid, thread.phase, (layout.group & ~thread.sampling) | layout.unscalable,
       thread.estimated | losses_.thinned(), layout.cpu_time},
      inferences_.of_call(thread, thread.stack.depth()),
      std::span(read_).first(done.calls)};
  if (const auto cpu = layout.cpu_time) {
    ledger_.charge_overhead(thread, *cpu, context_.now - since - done.at_end.cpu_ns);
    ledger_.charge(thread, *cpu, done.at_end.cpu_ns - done.outermost.cpu_ns);
    ledger_.add_counted(*cpu, done.outermost.cpu_ns);
    if (outer) outer->nested[*cpu] += done.outermost.cpu_ns;
  }
  if (outer) outer->nested_wall_ns += done.outermost.wall_ns;
  ledger_.charge_reading(thread, inputs[done.inputs - 1], nullptr);
  for (const PlainCall& call : calls.calls.last(std::min(done.calls, HelpMatcher::kEndedKept))) {
    help_.remember_ended({calls_.next_serial(),
                          thread.tid,
                          {call.op, call.shape, thread.phase, call.path},
                          calls.inference});
  }
  context_.sink.on_plain_calls(calls);
  return done.inputs;
}

}  // namespace opstat::profile
