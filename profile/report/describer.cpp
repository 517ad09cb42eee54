#include "profile/report/describer.h"

#include <algorithm>
#include <cmath>

namespace opstat::profile {
namespace {

constexpr RowKey kNoThread{CellKey::kNoOp, 0};

// Half the width of a 95% interval.
uint64_t error_of(double variance) {
  return static_cast<uint64_t>(std::ceil(kSigmas * std::sqrt(variance)));
}

void describe_distribution(const Histogram& wall, v1::Distribution& out) {
  constexpr uint64_t kMostBins = 24;
  for (const Histogram::Bin& bin : wall.bins(kMostBins)) {
    if (out.edges_ns().empty()) out.add_edges_ns(bin.from);
    out.add_edges_ns(bin.to);
    out.add_calls(bin.count);
  }
}

// The calls in which an event had its turn stand for those in which it did not.
uint64_t for_all_calls(const Row& row, size_t event, uint64_t count) {
  const auto calls = static_cast<double>(row.wall_ns.count());
  const double missed = row.sums[event].missed_calls;
  if (missed <= 0 || missed >= calls) return count;
  return static_cast<uint64_t>(
      std::min(static_cast<double>(count) * calls / (calls - missed) + 0.5, 1e19));
}

// Of for_all_calls(self): from the samples, and from how much the calls that stand in differ.
double variance_for_all_calls(const Row& row, size_t event) {
  const EventSums& tally = row.sums[event];
  const auto calls = static_cast<double>(row.wall_ns.count());
  const double counted = calls - tally.missed_calls;
  if (tally.missed_calls <= 0 || counted <= 0) return tally.variance;
  const double mean = static_cast<double>(tally.self) / counted;
  const double spread = std::max(tally.squares / counted - mean * mean, 0.0);
  // A few calls that agree prove little, and one proves nothing: all that it makes up is in doubt.
  const double doubt = mean * tally.missed_calls / std::max(counted, 1.0) / kSigmas;
  const double scale = calls / counted;
  return scale * scale * tally.variance +
         spread * calls * tally.missed_calls / std::max(counted - 1, 0.5) + doubt * doubt;
}

// What the calls that stand in for unmarked inferences add to the variance of `self`.
double stand_in_variance(const Row& row, size_t event) {
  const EventSums& tally = row.sums[event];
  const auto calls = static_cast<double>(row.wall_ns.count());
  const double marked = calls - static_cast<double>(row.estimated_calls);
  if (row.estimated_calls == 0) return 0;
  const double mean = static_cast<double>(tally.self) / calls;
  const double spread = tally.excess_squares - 2 * mean * tally.excess_sum +
                        mean * mean * static_cast<double>(row.excess);
  const double doubt = static_cast<double>(tally.stood_in) / std::max(marked, 1.0) / kSigmas;
  return std::max(spread, 0.0) + doubt * doubt;
}

// By the index into Work::kTypes.
uint32_t type_bit_of(const std::optional<Work>& work) {
  return work && work->flops > 0 ? 1U << work->type : 0;
}

void describe_cost(const Cost& cost, v1::Cost& out) {
  out.set_hook_ns(cost.hook_ns);
  out.set_hook_around_ns(cost.hook_around_ns);
  out.set_attach_ns(cost.attach_ns);
  out.set_fault_records(cost.fault_records);
  out.set_samples(cost.samples);
  out.set_switches(cost.switches);
}

// One or two calls that got a few of the kernel's turns may have had most of their counts in the
// others.
bool can_judge_scaling(const Row& row, size_t event) {
  constexpr uint64_t kManyTurnsNs = 400'000'000;
  const auto calls = static_cast<double>(row.wall_ns.count());
  const double missed = row.sums[event].missed_calls;
  return missed > 0 &&
         (calls - missed >= 3 || missed < calls / 20 || row.wall_ns.sum() >= kManyTurnsNs);
}

}  // namespace

void describe_times(const Histogram& wall, v1::Times& out) {
  out.set_total(wall.sum());
  out.set_min(wall.min());
  out.set_p50(wall.percentile(50));
  out.set_p90(wall.percentile(90));
  out.set_p99(wall.percentile(99));
  out.set_max(wall.max());
}

v1::Breakdown breakdown_in_report(Breakdown by) {
  switch (by) {
    case Breakdown::kShape:
      return v1::BREAKDOWN_SHAPE;
    case Breakdown::kThread:
      return v1::BREAKDOWN_THREAD;
    case Breakdown::kPhase:
      return v1::BREAKDOWN_PHASE;
    case Breakdown::kPath:
      return v1::BREAKDOWN_PATH;
    case Breakdown::kOp:
      break;
  }
  return v1::BREAKDOWN_OP;
}

// What the rows by op add up to, for one event.
struct Describer::OpsTotal {
  void add(const Row& row, size_t event) {
    count += for_all_calls(row, event, row.sums[event].self);
    variance += variance_for_all_calls(row, event);
    stood_in += for_all_calls(row, event, row.sums[event].stood_in);
    stood_in_variance += stand_in_variance(row, event);
    is_sampled = is_sampled || has(row.sampled, event);
    is_scaled = is_scaled || has(row.scaled, event) || row.sums[event].missed_calls > 0;
  }

  uint64_t count = 0;
  double variance = 0;
  uint64_t stood_in = 0;
  double stood_in_variance = 0;
  bool is_sampled = false;
  bool is_scaled = false;
};

Describer::Describer(const Snapshot& snapshot, const ReportContext& context, v1::Process& out,
                     const std::function<void()>& on_rows)
    : names_(snapshot.names), context_(context), out_(out), on_rows_(on_rows) {
  for (size_t index = 0; index < snapshot.shapes.size() && !context.brief; ++index) {
    const OpShapes::Entry& entry = snapshot.shapes[index];
    shapes_of_op_[entry.key.op].push_back({entry.key.shape, type_bit_of(entry.work)});
  }
}

v1::Summary& Describer::add_stage(v1::Stage stage, const AllTables& tables, Rows rows) {
  v1::Summary& summary = *out_.add_summaries();
  summarise({stage, std::nullopt, tables, rows}, summary);
  return summary;
}

v1::Summary& Describer::add_part(v1::Stage stage, const AllTables& tables, Rows rows) {
  const auto part = static_cast<uint32_t>(out_.parts_size());
  v1::Summary& summary = *out_.add_parts();
  summarise({stage, part, tables, rows}, summary);
  return summary;
}

void Describer::summarise(Section section, v1::Summary& summary) {
  section_ = std::move(section);
  summary.set_stage(section_.stage);
  std::array<OpsTotal, kMaxEvents> ops;
  const auto add_op = [&](RowKey, const Row& row) {
    for_each_event(context_.available, [&](size_t event) { ops[event].add(row, event); });
    if (section_.is_whole()) out_.set_calls(out_.calls() + row.wall_ns.count());
  };
  for_each_row(section_.tables, Breakdown::kOp, add_op, RowDetail::kSums);
  RemainderSum rest;
  for (const Tables* each : section_.tables) rest.add(each->rest());
  add_balances(ops, rest, section_.is_whole() && context_.balanced, summary);
  if (rest.cost != Cost{}) describe_cost(rest.cost, *summary.mutable_cost());
  if (context_.take_op && section_.is_whole()) give_ops();
  if (!context_.brief) to_list_.push_back(section_);
}

void Describer::add_all_rows() {
  on_rows_();
  for (const Section& each : to_list_) {
    section_ = each;
    if (each.rows.of_calls) add_rows();
    if (each.rows.of_code) add_code_rows();
  }
  auto& threads = *out_.mutable_threads();
  threads.erase(std::remove_if(threads.begin(), threads.end(),
                               [&](const v1::Thread& thread) {
                                 return thread.left_out().empty() &&
                                        !listed_threads_.contains(thread.tid());
                               }),
                threads.end());
}

v1::Row& Describer::new_row() {
  v1::Row& row = section_.part ? *out_.add_part_rows() : *out_.add_rows();
  row.set_stage(section_.stage);
  row.set_part(section_.part.value_or(0));
  return row;
}

void Describer::add_rows() {
  const BreakdownMask wanted = context_.rows.breakdowns | bit(Breakdown::kOp);
  Row of_no_thread;
  for (const Breakdown by : kAllBreakdowns) {
    if (!(wanted & bit(by))) continue;
    for_each_row(section_.tables, by, [&](RowKey key, const Row& row) {
      key == kNoThread ? void(of_no_thread = row) : add_row(by, key, row);
      if ((out_.rows_size() + out_.part_rows_size()) % 1024 == 0) on_rows_();
    });
  }
  if (wanted & bit(Breakdown::kThread)) add_row_of_no_thread(of_no_thread);
}
uint32_t Describer::listed_index(size_t event) const {
  return static_cast<uint32_t>(std::popcount(~context_.hidden & (bit(event) - 1)));
}
void Describer::give_ops() {
  for_each_row(section_.tables, Breakdown::kOp, [&](RowKey key, const Row& row) {
    add_row(Breakdown::kOp, key, row);
    if (!out_.rows().empty()) context_.take_op(out_.rows(0), row.wall_ns);
    out_.clear_rows();
  });
}
void Describer::add_code_rows() {
  std::map<CodeKey, CodeCell> sums;
  for (const Tables* each : section_.tables) {
    each->for_each_code([&](const CodeCell& cell) {
      sums[cell.key].amount += cell.amount;
      sums[cell.key].variance += cell.variance;
    });
  }
  v1::Row* row = nullptr;
  CodeKey last;
  for (const auto& [key, tally] : sums) {
    if (!has(context_.available, key.event)) continue;
    if (!row || key.path != last.path || key.code != last.code) row = &add_code_row(key);
    last = key;
    v1::Count& count = *row->add_counts();
    count.set_event(listed_index(key.event));
    count.set_self(tally.amount);
    count.set_total(tally.amount);
    count.set_method(has(context_.sampling.located_exactly, key.event) ? v1::METHOD_EXACT
                                                                       : v1::METHOD_SAMPLED);
    count.set_error(error_of(tally.variance));
  }
}
v1::Row& Describer::add_code_row(const CodeKey& key) {
  v1::Row& row = new_row();
  row.set_breakdown(v1::BREAKDOWN_CODE);
  const auto [entry, added] = code_indices_.try_emplace(key.code, out_.code_size());
  if (added) context_.describe_code(key.code, *out_.add_code());
  row.set_code(entry->second);
  if (key.path == Sample::kUnattributed) {
    row.set_label("unattributed");
  } else if (key.path != kRootPath) {
    row.set_op(index_of(names_.path(key.path).op));
    add_path(key.path, row);
  }
  return row;
}
// It makes the threads' rows add up to the total.
void Describer::add_row_of_no_thread(Row& row) {
  for (size_t event = 0; event < kMaxEvents; ++event) {
    uint64_t& self = row.sums[event].self;
    if (section_.is_whole()) self += context_.outside_ops[event] + context_.unattributed[event];
    self = minus_or_zero(self, section_.stood_in[event]);
  }
  add_row(Breakdown::kThread, kNoThread, row);
}
void Describer::add_balances(const std::array<OpsTotal, kMaxEvents>& ops, const RemainderSum& rest,
                             bool closes, v1::Summary& summary) {
  for_each_event(context_.available, [&](size_t event) {
    const uint64_t counted_ns = rest.coverage.counted_ns(event);
    const auto scaled = [&](uint64_t count) {
      return counted_ns ? scale_up(count, counted_ns, rest.coverage.ns) : count;
    };
    v1::Balance balance;
    balance.set_event(listed_index(event));
    balance.set_outside_ops(scaled(rest.outside_ops[event] - rest.from_samples[event]) +
                            rest.from_samples[event] + (closes ? context_.outside_ops[event] : 0));
    balance.set_marker_overhead(scaled(rest.marker_overhead[event]));
    // All that unmarked inferences have counted is outside ops, until the stand-ins take their
    // part.
    const uint64_t available = minus_or_zero(balance.outside_ops(), balance.marker_overhead());
    const bool is_overdrawn = ops[event].stood_in > available;
    section_.stood_in[event] = std::min(ops[event].stood_in, available);
    balance.set_outside_ops(balance.outside_ops() - section_.stood_in[event]);
    balance.set_unattributed(rest.unattributed[event] +
                             (closes ? context_.unattributed[event] : 0));
    const uint64_t total = balance.outside_ops() + balance.unattributed() + ops[event].count;
    const bool is_scaled = has(rest.coverage.gaps | context_.multiplexed, event) ||
                           ops[event].is_scaled || is_overdrawn;
    // No calls say how evenly the time outside ops counts, so all that is made up is in doubt.
    const uint64_t read = rest.outside_ops[event] - rest.from_samples[event];
    const double doubt = static_cast<double>(scaled(read) - read) / kSigmas;
    const double outside_variance = rest.variance[event] + doubt * doubt;
    const double variance =
        outside_variance + ops[event].variance + (is_overdrawn ? ops[event].stood_in_variance : 0);
    bool is_sampled = rest.variance[event] > 0 || ops[event].is_sampled;
    balance.set_total(total);
    if (closes) unsampled_[event] = balance.unattributed() + context_.outside_ops[event];
    section_.most[event] = total + (closes ? 0 : unsampled_[event]);
    balance.set_code_error(is_sampled ? sampling_error(event, 0) : 0);
    const auto error = [&](double of) {
      return is_sampled ? sampling_error(event, of) : error_of(of);
    };
    if (is_sampled || is_scaled || ops[event].stood_in)
      balance.set_outside_ops_error(error(outside_variance + ops[event].stood_in_variance));
    if (variance > 0 && is_scaled) balance.set_total_error(error(variance));
    if (is_sampled && !closes) balance.set_total_error(error(variance));
    balance.set_partial(section_.is_whole() && context_.throttled[event] > total / 1000);
    is_sampled = is_sampled && !closes;  // the total over all calls is the counter's own
    balance.set_method(context_.simulated ? v1::METHOD_SIMULATED
                       : is_scaled        ? v1::METHOD_SCALED
                       : is_sampled       ? v1::METHOD_SAMPLED
                                          : v1::METHOD_EXACT);
    // Its turn did not come in this window.
    if (!is_scaled || counted_ns > 0 || total > 0) *summary.add_balances() = balance;
  });
}
// With one more sample's worth, so that no samples does not pass for certainly nothing. A
// burst can end in the middle of a long period, so that may be all that the samples left over.
uint64_t Describer::sampling_error(size_t event, double variance) const {
  const Sampling& sampling = context_.sampling;
  const double size = std::max(static_cast<double>(sampling.size[event]),
                               static_cast<double>(sampling.left_over[event]) / kSigmas);
  return std::min(error_of(variance + size * size), section_.most[event]);
}
void Describer::add_count(const Row& row, size_t event, Breakdown by, v1::Row& out) const {
  const bool once = by != Breakdown::kPath;
  const EventSums& tally = row.sums[event];
  const uint64_t calls = std::max<uint64_t>(out.calls(), 1);
  const bool sampled = has(row.sampled, event);
  const uint64_t partial_calls =
      sampled && has(context_.badly_sampled, event) ? calls : tally.partial_calls;
  if (static_cast<double>(partial_calls) + tally.missed_calls >= static_cast<double>(calls) &&
      tally.self + tally.nested == 0)
    return;

  v1::Count& count = *out.add_counts();
  count.set_event(listed_index(event));
  count.set_self(for_all_calls(row, event, tally.self));
  count.set_total(
      count.self() +
      for_all_calls(row, event, minus_or_zero(tally.nested, once ? tally.recursed : 0)));
  count.set_workers(for_all_calls(row, event, tally.workers));
  count.set_waiting(std::min(count.self(), for_all_calls(row, event, tally.waiting)));
  count.set_partial_calls(partial_calls);
  if (by == Breakdown::kOp && event != context_.sampling.cpu_time)
    count.set_calls_with_any(tally.calls_with_any);
  if (context_.simulated) return count.set_method(v1::METHOD_SIMULATED);
  const bool scaled = has(row.scaled, event) || tally.missed_calls > 0;
  count.set_method(scaled || row.excess ? v1::METHOD_SCALED
                   : sampled            ? v1::METHOD_SAMPLED
                                        : v1::METHOD_EXACT);
  if (row.excess && by == Breakdown::kThread) return;  // how its share varies is not known
  const double variance = variance_for_all_calls(row, event) + stand_in_variance(row, event);
  // A server's months of calls do not lose their interval to one change of events.
  if (sampled && context_.sampling.size[event] > 0 && partial_calls <= calls / 1000) {
    count.set_error(sampling_error(event, variance));
  } else if (!sampled && partial_calls == 0 && (!scaled || can_judge_scaling(row, event))) {
    count.set_error(error_of(variance));
  }
  add_waiting_error(row, event, count);
}
// Waiting that adapters have marked is exact. Where there is none, samples may have missed some.
void Describer::add_waiting_error(const Row& row, size_t event, v1::Count& count) const {
  const Sampling& sampling = context_.sampling;
  const bool timed =
      event == sampling.cpu_time && sampling.spin_ns && (row.spin_ns || !count.waiting());
  if (!timed && !(has(row.sampled, event) && count.waiting())) return;
  const auto size = static_cast<double>(timed ? sampling.spin_ns : sampling.size[event]);
  const auto in_samples = static_cast<double>(timed ? row.spin_ns : count.waiting());
  count.set_waiting_error(std::min(error_of((in_samples + size) * size), count.self()));
}
void Describer::add_row(Breakdown by, RowKey key, const Row& row) {
  const bool empty = row.wall_ns.count() == 0 && row.pieces_wall_ns == 0 &&
                     std::all_of(row.sums.begin(), row.sums.end(),
                                 [](const EventSums& tally) { return tally.self == 0; });
  if (empty) return;
  v1::Row& out = new_row();
  out.set_breakdown(breakdown_in_report(by));
  if (key.op != CellKey::kNoOp) out.set_op(index_of(key.op));
  if (by == Breakdown::kShape || by == Breakdown::kPhase) out.set_label(names_.label(key.label));
  if (by == Breakdown::kThread) out.set_tid(*listed_threads_.insert(key.label).first);
  if (by == Breakdown::kPath) add_path(key.label, out);
  if (key.op != CellKey::kNoOp) add_inputs(key.op, row, out);

  // Each level of a recursion has a path of its own, so there nothing is counted twice.
  const bool once = by != Breakdown::kPath;
  out.set_calls(row.wall_ns.count());
  out.set_estimated_calls(row.estimated_calls);
  out.set_cpu_wait_ns(row.cpu_wait_ns);
  v1::Times& times = *out.mutable_time_ns();
  describe_times(row.wall_ns, times);
  times.set_self(row.all_wall_ns() - row.nested_wall_ns);
  times.set_total(row.all_wall_ns() - (once ? row.recursed_wall_ns : 0));
  if (by == Breakdown::kOp && out.calls() > 0 && !context_.brief && !context_.simulated &&
      context_.rows.distributions)
    describe_distribution(row.wall_ns, *out.mutable_distribution());

  for_each_event(context_.available, [&](size_t event) { add_count(row, event, by, out); });
  if (key.op == CellKey::kNoOp || names_.op(key.op).role != Role::kEstimated) return;
  for (v1::Count& count : *out.mutable_counts()) {
    count.set_method(v1::METHOD_ESTIMATED);
    count.clear_error();
  }
}
std::string Describer::shapes_of(OpId op, const Row& row) {
  ShapeRange range;
  row.shapes.for_each([&](uint32_t number) {
    const LabelId shape = shapes_of_op_.at(op).at(number - 1).label;
    range.merge(parsed_shapes_.try_emplace(shape, names_.label(shape)).first->second);
  });
  return range.text();
}
void Describer::add_inputs(OpId id, const Row& row, v1::Row& out) {
  const Op& op = names_.op(id);
  if (!context_.brief) {
    if (std::string shapes = shapes_of(id, row); !shapes.empty()) out.set_shape(std::move(shapes));
  }
  const uint64_t other_calls = row.wall_ns.count() - row.calls_with_work;
  if (row.wall_ns.count() == 0 || (other_calls > 0 && !op.work)) return;
  const Work each = op.work.value_or(Work{});
  const auto sum = [&](uint64_t Work::*part) { return row.work.*part + other_calls * each.*part; };
  v1::Work& work = *out.mutable_work();
  work.set_flops(sum(&Work::flops));
  work.set_bytes(sum(&Work::bytes));
  work.set_weight_bytes(sum(&Work::weight_bytes));
  work.set_kv_cache_bytes(sum(&Work::kv_cache_bytes));
  work.set_activation_bytes(sum(&Work::activation_bytes));
  if (context_.brief) return;

  // The types follow from the row's shapes, so a call need not add them up.
  uint32_t types = other_calls > 0 ? type_bit_of(op.work) : 0;
  row.shapes.for_each(
      [&](uint32_t number) { types |= shapes_of_op_.at(id).at(number - 1).type_bit; });
  const bool is_any_unknown = (types & 1) != 0;
  for (size_t type = 1; type < Work::kTypes.size() && !is_any_unknown; ++type) {
    if (types >> type & 1) work.add_types(Work::kTypes[type]);
  }
}
void Describer::add_path(PathId path, v1::Row& out) {
  if (path == kOtherPath) out.add_path(index_of(kOtherOp));
  for (path = names_.path(path).parent; path != kRootPath; path = names_.path(path).parent) {
    out.add_path(index_of(names_.path(path).op));
  }
  std::reverse(out.mutable_path()->begin(), out.mutable_path()->end());
}
// The report lists only the ops that it mentions.
uint32_t Describer::index_of(OpId id) {
  const auto [entry, added] = indices_.try_emplace(id, indices_.size());
  if (added) describe_op(names_.op(id), *out_.add_ops());
  return entry->second;
}

}  // namespace opstat::profile
