#include "profile/attribute/plain_calls.h"

namespace opstat::profile {
namespace {

constexpr size_t kDeepest = 16;
constexpr size_t kMostCalls = 256;
constexpr size_t kMostWorkers = 512;

}  // namespace

// Goes through the inputs, and remembers how far whole outermost calls have been read.
struct PlainCallReader::Scan {  // NOLINT(cppcoreguidelines-pro-type-member-init)
  // What a thread has counted since the scan began, without its markers' own part. Clocks are set
  // up for each run, so their members are not initialised unless they are used.
  struct Clocks {  // NOLINT(cppcoreguidelines-pro-type-member-init)
    uint64_t wall_ns;
    uint64_t cpu_ns;
    uint64_t covered_ns;                      // as in Coverage; only with readings
    std::array<uint64_t, kMaxEvents> counts;  // of the events that are read, without gaps between
  };

  // Its ids are apart, since one load of two that were stored one by one would stall.
  struct Open {
    OpId op;
    Clocks at_begin;
    LabelId shape;
    Clocks nested;
    PathId path;
  };

  [[gnu::always_inline]] static void set(Clocks& to, const Clocks& from, size_t events) {
    to.wall_ns = from.wall_ns;
    to.cpu_ns = from.cpu_ns;
    if (events) to.covered_ns = from.covered_ns;
    for (size_t index = 0; index < events; ++index) to.counts[index] = from.counts[index];
  }

  // Returns false unless all events have been on the PMU since the reading before.
  bool take_reading(PackedReading reading, uint64_t ns, Clocks& clocks) {
    if (reading.events() != read) return false;
    uint64_t enabled_ns = 0;
    for (size_t index = 0; index < read_events; ++index) {
      const PackedReading::Event now = reading[index];
      const PackedReading::Event before = latest[index];
      if (now.value < before.value || now.enabled_ns < before.enabled_ns ||
          now.enabled_ns - before.enabled_ns != now.running_ns - before.running_ns)
        return false;
      enabled_ns = std::max(enabled_ns, now.enabled_ns - before.enabled_ns);
      clocks.counts[index] += minus_or_zero(now.value - before.value, costs[index]);
    }
    const bool stale = reading.has_stale_times() || latest.has_stale_times();
    clocks.covered_ns += stale && ns ? ns : enabled_ns;
    latest = reading;
    return true;
  }

  [[gnu::always_inline]] void end_call(Open& open, const Clocks& now, PlainCall& call,
                                       size_t events) {
    Open& outer = (&open)[-1];
    const uint64_t wall_ns = now.wall_ns - open.at_begin.wall_ns;
    const uint64_t cpu_ns = now.cpu_ns - open.at_begin.cpu_ns;
    const auto number = static_cast<size_t>(&call - calls.data());
    for (size_t index = 0; index < events; ++index) {
      const uint64_t whole = now.counts[index] - open.at_begin.counts[index];
      const uint64_t nested = open.nested.counts[index];
      counted[number * events + index] = {whole - nested, nested};
      outer.nested.counts[index] += whole;
    }
    call = {open.op,
            open.shape,
            open.path,
            open.at_begin.wall_ns,
            wall_ns,
            open.nested.wall_ns,
            cpu_ns - open.nested.cpu_ns,
            open.nested.cpu_ns};
    outer.nested.wall_ns += wall_ns;
    outer.nested.cpu_ns += cpu_ns;
    if (events) outer.nested.covered_ns += now.covered_ns - open.at_begin.covered_ns;
  }

  // It is compiled twice, so that a scan without readings pays nothing for them.
  template <bool kReads>
  void run(Run run, uint64_t until, PathId outer, Names& names) {
    const size_t events = kReads ? read_events : 0;
    static constexpr Clocks kZero{};
    std::array<Open, kDeepest + 1> stack;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    Open* top = stack.data();
    top->path = outer;
    set(top->nested, kZero, events);
    Clocks now;
    set(now, kZero, events);
    now.wall_ns = since_ns;
    // Copies, which the loop's stores cannot be taken to change.
    const uint64_t cost = cost_ns;
    const bool shares = has_workers;
    PlainCall* next = calls.data();
    const PlainCall* whole_end = next;
    const Input* last_input = nullptr;
    for (const Input& input : run.inputs) {
      if (input.time > until || input.has_reading != (events > 0) || input.after_own_work) break;
      const uint64_t ns = input.time - std::exchange(now.wall_ns, input.time);
      // A worker has no share in a call that takes no time.
      if (ns == 0 && shares && top != stack.data()) break;
      now.cpu_ns += minus_or_zero(ns, cost);
      if (events) {
        const uint64_t since_marker = input.time - std::exchange(marker_ns, input.time);
        if (!take_reading(PackedReading(run.readings), since_marker, now)) break;
        run.readings += latest.words();
      }
      if (input.kind == InputKind::kBegin && top != &stack.back()) {
        const PathId path = names.intern_plain_path(top->path, input.op());
        if (path == kOtherPath) break;
        (++top)->op = input.op();
        top->shape = input.shape();
        top->path = path;
        set(top->at_begin, now, events);
        set(top->nested, kZero, events);
        continue;
      }
      if (input.kind != InputKind::kEnd || top == stack.data() || top->op != input.op() ||
          next == calls.data() + kMostCalls)
        break;
      end_call(*top, now, *next++, events);
      if (--top != stack.data()) continue;
      last_input = &input;
      whole_end = next;
      if (events) last = latest;
      set(at_end, now, events);
    }
    inputs = last_input ? static_cast<size_t>(last_input - run.inputs.data()) + 1 : 0;
    whole_calls = static_cast<size_t>(whole_end - calls.data());
    set(outermost, stack[0].nested, events);
  }

  uint64_t since_ns;
  uint64_t cost_ns;
  bool has_workers;
  EventMask read;
  size_t read_events;
  std::array<uint64_t, kMaxEvents> costs;
  uint64_t marker_ns;
  PackedReading latest;

  size_t inputs;
  size_t whole_calls;
  PackedReading last;
  Clocks at_end;
  Clocks outermost;
  std::array<PlainCall, kMostCalls> calls;
  std::array<PlainCalls::Counted, kMostCalls * kMaxEvents> counted;
};

bool PlainCallReader::runs_plainly(const Thread& thread) const {
  const CallStack& stack = thread.stack;
  const EventMask group = context_.layout.group;
  return thread.marks && thread.running_since && !thread.meter.in_trials() && !thread.is_late &&
         (thread.sampling || !group || thread.meter.has_read_all(group)) &&
         !losses_.uncertain_events() && !threads_.has_idle_threads() &&
         stack.depth() + kDeepest < CallStack::kDeepest &&
         (stack.empty() || (stack.top().kind == Frame::Kind::kCall && !stack.top().waiting));
}

bool PlainCallReader::find_workers(const Thread& thread, PlainCalls::Context& context) {
  workers_.clear();
  if (!threads_.has_running_followers() || !context_.follow_workers) return true;
  if (!context.cpu_time || threads_.callers().size() != size_t{thread.listed_as_caller} ||
      context_.names.has_marked_pools())
    return false;
  for (const Thread* worker : threads_.running()) {
    if (worker->marks) continue;
    if (!worker->stack.empty()) return false;
    workers_.push_back(worker->tid);
    context.partial |= (context_.layout.group & ~worker->sampling) | context_.layout.unscalable;
    context.sampled |= worker->estimated;
  }
  return workers_.size() <= kMostWorkers;
}

void PlainCallReader::book_cpu_time(Thread& thread, const Scan& scan) {
  const uint64_t end_ns = scan.at_end.wall_ns;
  thread.running_since = context_.now = end_ns;
  Call* outer = thread.stack.empty() ? nullptr : &thread.stack.top().call;
  if (outer) outer->nested_wall_ns += scan.outermost.wall_ns;
  const std::optional<size_t> cpu = context_.layout.cpu_time;
  if (!cpu) return;
  ledger_.charge_overhead(thread, *cpu, end_ns - scan.since_ns - scan.at_end.cpu_ns);
  ledger_.charge(thread, *cpu, scan.at_end.cpu_ns - scan.outermost.cpu_ns);
  for (const uint32_t tid : workers_) *threads_.find(tid)->running_since += scan.outermost.wall_ns;
  if (threads_.has_running_followers()) ledger_.charge_running_threads();
  const uint64_t in_calls = scan.outermost.cpu_ns + workers_.size() * scan.outermost.wall_ns;
  ledger_.add_counted(*cpu, in_calls);
  if (outer) outer->nested[*cpu] += in_calls;
}

void PlainCallReader::book_readings(Thread& thread, const Scan& scan, const Input& last) {
  if (!scan.read_events) return ledger_.charge_reading(thread, last, nullptr);
  Frame* outer = thread.stack.empty() ? nullptr : &thread.stack.top();
  size_t index = 0;
  for_each_event(scan.read, [&](size_t event) {
    const uint64_t all = scan.last[index].value - thread.meter.last_values()[event];
    const uint64_t in_calls = scan.outermost.counts[index];
    const uint64_t between = scan.at_end.counts[index++] - in_calls;
    ledger_.charge_overhead(thread, event, all - between - in_calls);
    if (between) ledger_.charge(thread, event, between);
    ledger_.add_counted(event, in_calls);
    if (outer) outer->call.nested[event] += in_calls;
  });
  const uint64_t between_ns = scan.at_end.covered_ns - scan.outermost.covered_ns;
  (outer ? outer->own : ledger_.remainder_of(thread).coverage).ns += between_ns;
  if (outer) outer->of_nested.ns += scan.outermost.covered_ns;
  thread.meter.skip_to(last.time, scan.last);
}

Run PlainCallReader::read(Run run, uint64_t until) {
  const Input& first = run.inputs[0];
  if (first.kind != InputKind::kBegin || first.time < context_.now) return run;
  Thread& thread = threads_[first.tid];
  if (!runs_plainly(thread)) return run;
  const EventLayout& layout = context_.layout;
  PlainCalls::Context context{
      thread.tid,
      thread.phase,
      thread.sampling ? (layout.group & ~thread.sampling) | layout.unscalable : 0,
      thread.estimated | losses_.thinned(),
      layout.cpu_time,
      thread.sampling ? 0 : layout.group};
  if (!find_workers(thread, context)) return run;

  // It is large, so the daemon's processes share one.
  thread_local const auto kScan = std::make_unique<Scan>();
  thread_local std::vector<uint64_t> before;
  Scan& scan = *kScan;
  scan.since_ns = *thread.running_since;
  scan.cost_ns = thread.meter.overhead_ns(first);
  scan.has_workers = !workers_.empty();
  scan.read = context.read;
  scan.read_events = 0;
  if (context.read) {
    for_each_event(context.read, [&](size_t event) {
      scan.costs[scan.read_events++] = thread.meter.cost(event);
    });
    before.clear();
    scan.marker_ns = thread.meter.pack_last(before);
    scan.latest = PackedReading(before.data());
  }
  Call* outer = thread.stack.empty() ? nullptr : &thread.stack.top().call;
  const PathId path = outer ? outer->site.path : kRootPath;
  context.read ? scan.run<true>(run, until, path, context_.names)
               : scan.run<false>(run, until, path, context_.names);
  if (scan.whole_calls == 0) return run;

  book_cpu_time(thread, scan);
  book_readings(thread, scan, run.inputs[scan.inputs - 1]);
  if (outer) {
    outer->partial |= context.partial;
    outer->sampled |= context.sampled;
  }
  const PlainCalls calls{context, inferences_.of_call(thread, thread.stack.depth()),
                         std::span(scan.calls).first(scan.whole_calls),
                         std::span(scan.counted).first(scan.whole_calls * scan.read_events),
                         workers_};
  for (const PlainCall& call :
       calls.calls.last(std::min(scan.whole_calls, HelpMatcher::kEndedKept))) {
    help_.remember_ended({calls_.next_serial(),
                          thread.tid,
                          {call.op, call.shape, thread.phase, call.path},
                          calls.inference});
  }
  context_.sink.on_plain_calls(calls);
  return {run.inputs.subspan(scan.inputs), scan.read_events ? scan.last.end() : run.readings};
}

}  // namespace opstat::profile
