#include "profile/aggregate/call_log.h"

namespace opstat::profile {
namespace {

constexpr BreakdownMask kOfWorker = bit(Breakdown::kThread) | CellKey::kAsWorker;
constexpr size_t kTermsOfRow = 11;

// Only the part of an estimate for which its event was on the PMU goes into the sums.
uint64_t weighed(const Call& call, const Counts& counts, size_t event) {
  if (call.missed[event] == 0) return counts[event];
  return static_cast<uint64_t>(static_cast<double>(counts[event]) * (1.0 - call.missed[event]));
}

double squared(uint64_t count) { return static_cast<double>(count) * static_cast<double>(count); }

}  // namespace

// Writes up to so many entries and terms, which the log has once this is destroyed.
class CallLog::Writer {
 public:
  Writer(CallLog& log, size_t entries, size_t terms)
      : log_(log), next_(log.entries_.make_room(entries)), term_(log.terms_.make_room(terms)) {}
  ~Writer() {
    log_.entries_.end_at(next_);
    log_.terms_.end_at(term_);
  }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  // Field by field, since copying a struct that was just put together stalls the CPU.
  [[gnu::always_inline]] Entry& begin_entry(const Site& site, uint32_t tid, BreakdownMask feeds) {
    Entry& entry = *next_++;
    entry.key.op = site.op;
    entry.key.shape = site.shape;
    entry.key.phase = site.phase;
    entry.key.path = site.path;
    entry.key.tid = tid;
    entry.key.feeds = feeds;
    entry.shape = 0;
    entry.is_call = false;
    first_term_ = term_;
    return entry;
  }
  [[gnu::always_inline]] void end_entry(EventMask sampled, EventMask scaled) {
    Entry& entry = next_[-1];
    entry.sampled = sampled;
    entry.scaled = scaled;
    entry.terms = static_cast<uint16_t>(term_ - first_term_);
  }

  [[gnu::always_inline]] void add_term(Number number, size_t event, uint64_t value) {
    if (value == 0) return;
    term_->value = value;
    term_++->id = {number, static_cast<uint8_t>(event)};
  }
  [[gnu::always_inline]] void add_fraction(Number number, size_t event, double value) {
    add_term(number, event, std::bit_cast<uint64_t>(value));
  }

  [[gnu::always_inline]] void make_call(uint64_t wall_ns, const Work* work, OpShapes& shapes) {
    Entry& entry = next_[-1];
    entry.is_call = true;
    entry.wall_ns = wall_ns;
    if (entry.key.shape != kNoLabel) {
      const OpShapes::Entry& shape = shapes.find(entry.key.op, entry.key.shape);
      entry.shape = shape.number;
      if (!work && shape.work) work = &*shape.work;
    }
    if (!work) return;
    add_term(Number::kFlops, 0, work->flops);
    add_term(Number::kWeightBytes, 0, work->weight_bytes);
    add_term(Number::kKvCacheBytes, 0, work->kv_cache_bytes);
    add_term(Number::kActivationBytes, 0, work->activation_bytes);
    add_term(Number::kOtherBytes, 0,
             work->bytes - work->weight_bytes - work->kv_cache_bytes - work->activation_bytes);
    add_term(Number::kCallsWithWork, 0, 1);
  }

 private:
  CallLog& log_;
  Entry* next_;
  Term* term_;
  Term* first_term_ = nullptr;
};

void CallLog::add(const Call& call, size_t events, OpShapes& shapes) {
  using enum Number;
  const bool whole = call.part == Call::Part::kWhole;
  // Neither the shape nor the thread of an op above late help is known.
  const BreakdownMask feeds =
      call.part == Call::Part::kAboveLateHelp
          ? bit(Breakdown::kOp) | bit(Breakdown::kPhase) | bit(Breakdown::kPath)
          : kEveryBreakdown;
  Writer out(*this, 1 + call.workers.size(),
             kTermsOfRow + 12 * events + call.workers.size() * (1 + 4 * events));
  out.begin_entry(call.site, call.tid, feeds);
  if (whole) out.make_call(call.wall_ns, call.work ? &*call.work : nullptr, shapes);
  out.add_term(kPiecesWall, 0, whole ? 0 : call.wall_ns);
  out.add_term(kNestedWall, 0, std::min(call.nested_wall_ns, call.wall_ns));
  out.add_term(kRecursedWall, 0, std::min(call.recursed_wall_ns, call.wall_ns));
  out.add_term(kCpuWait, 0, call.cpu_wait_ns);
  out.add_term(kSpin, 0, call.spin_ns);
  for (size_t event = 0; event < events; ++event) {
    out.add_term(kPartialCalls, event, has(call.partial, event));
    out.add_fraction(kMissedCalls, event, call.missed[event]);
    out.add_term(kNested, event, weighed(call, call.nested, event));
    out.add_term(kRecursed, event, weighed(call, call.recursed, event));
    out.add_term(kWaiting, event, weighed(call, call.waiting, event));
    out.add_fraction(kVariance, event, call.variance[event]);
    out.add_term(kSelf, event, weighed(call, call.self, event));
    out.add_term(kCallsWithAny, event, whole && call.self[event] > 0);
    out.add_fraction(kSquares, event, squared(call.self[event]) * (1.0 - call.missed[event]));
    if (call.workers.empty()) continue;
    uint64_t counts = 0;
    uint64_t waiting = 0;
    double variance = 0;
    for (const WorkerShare& share : call.workers) {
      counts += weighed(call, share.counts, event);
      waiting += weighed(call, share.waiting, event);
      variance += share.variance[event];
    }
    out.add_term(kWorkers, event, counts);
    out.add_term(kWorkersWaiting, event, waiting);
    out.add_fraction(kWorkersVariance, event, variance);
  }
  out.end_entry(call.sampled, call.scaled);

  for (const WorkerShare& share : call.workers) {
    out.begin_entry({.op = call.site.op}, share.tid, kOfWorker);
    out.add_term(kSpin, 0, call.spin_ns);
    for (size_t event = 0; event < events; ++event) {
      out.add_term(kSelf, event, share.counts[event]);
      out.add_term(kWaiting, event, share.waiting[event]);
      out.add_term(kPartialCalls, event, has(call.partial | call.skipped, event));
      out.add_fraction(kVariance, event, share.variance[event]);
    }
    out.end_entry(call.sampled, call.scaled);
  }
}

void CallLog::add(const PlainCalls& calls, OpShapes& shapes) {
  using enum Number;
  const PlainCalls::Context context = calls.context;
  const size_t entries = calls.calls.size() * (1 + calls.workers.size());
  const auto count = [](EventMask events) { return static_cast<size_t>(std::popcount(events)); };
  const size_t terms = count(context.partial) + 4 * count(context.read);
  Writer out(*this, entries, entries * (kTermsOfRow + terms));
  // The same as below, for the calls of a sampled thread that works alone or with marked helpers.
  if (context.cpu_time && !terms && calls.workers.empty()) {
    const size_t cpu_time = *context.cpu_time;
    for (const PlainCall& call : calls.calls) {
      out.begin_entry({call.op, call.shape, context.phase, call.path}, context.tid,
                      kEveryBreakdown);
      out.add_term(kSelf, cpu_time, call.self_cpu_ns);
      if (call.nested_wall_ns | call.nested_cpu_ns) {
        out.add_term(kNestedWall, 0, std::min(call.nested_wall_ns, call.wall_ns));
        out.add_term(kNested, cpu_time, call.nested_cpu_ns);
      }
      out.make_call(call.wall_ns, nullptr, shapes);
      out.end_entry(context.sampled, 0);
    }
    return;
  }
  const auto end_entry = [&] {
    for_each_event(context.partial, [&](size_t event) { out.add_term(kPartialCalls, event, 1); });
    out.end_entry(context.sampled, 0);
  };
  const PlainCalls::Counted* counted = calls.counted.data();
  for (const PlainCall& call : calls.calls) {
    out.begin_entry({call.op, call.shape, context.phase, call.path}, context.tid, kEveryBreakdown);
    out.make_call(call.wall_ns, nullptr, shapes);
    out.add_term(kNestedWall, 0, std::min(call.nested_wall_ns, call.wall_ns));
    for_each_event(context.read, [&](size_t event) {
      const auto [self, nested] = *counted++;
      out.add_term(kNested, event, nested);
      out.add_term(kSelf, event, self);
      out.add_term(kCallsWithAny, event, self > 0);
      out.add_fraction(kSquares, event, squared(self));
    });
    if (context.cpu_time) {
      out.add_term(kSelf, *context.cpu_time, calls.self_cpu_ns(call));
      out.add_term(kNested, *context.cpu_time, calls.nested_cpu_ns(call));
      out.add_term(kWorkers, *context.cpu_time, calls.workers.size() * call.own_wall_ns());
    }
    end_entry();
    for (const uint32_t worker : calls.workers) {
      out.begin_entry({.op = call.op}, worker, kOfWorker);
      out.add_term(kSelf, *context.cpu_time, call.own_wall_ns());
      end_entry();
    }
  }
}

void CallLog::add(const Remainder& remainder, uint32_t tid, size_t events) {
  (rest_ ? *rest_ : rest_.emplace()).add(remainder);
  Writer out(*this, 1, 3 * events);
  out.begin_entry({.op = CellKey::kNoOp}, tid, kOfWorker);
  EventMask sampled = 0;
  for (size_t event = 0; event < events; ++event) {
    out.add_term(Number::kPartialCalls, event, has(remainder.coverage.gaps, event));
    out.add_term(Number::kSelf, event,
                 remainder.outside_ops[event] + remainder.unattributed[event]);
    out.add_fraction(Number::kVariance, event, remainder.variance[event]);
    if (remainder.variance[event] > 0) sampled |= bit(event);
  }
  out.end_entry(sampled, 0);
}

void CallLog::append(const CallLog& later) {
  entries_.append(later.entries());
  terms_.append(later.terms());
  samples_.insert(samples_.end(), later.samples_.begin(), later.samples_.end());
  if (later.rest_) (rest_ ? *rest_ : rest_.emplace()).add(*later.rest_);
}

void CallLog::clear() {
  entries_.clear();
  terms_.clear();
  samples_.clear();
  rest_.reset();
}

}  // namespace opstat::profile
