#include "profile/aggregate/batch.h"

#include <utility>

namespace opstat::profile {

size_t Batch::Hash::operator()(const Key& key) const noexcept {
  size_t hash = key.tid;
  for (const uint32_t part : {key.site.op, key.site.shape, key.site.phase, key.site.path}) {
    hash = hash * 0x9e3779b1 + part;
  }
  return hash;
}

Row& Batch::cell(const Key& key) {
  Row& row = cells_[key];
  row.sums.resize(events_);
  return row;
}

void Batch::add(const Call& call) {
  const bool whole = call.part == Call::Part::kWhole;
  const Part part = call.part == Call::Part::kAboveLateHelp ? Part::kAboveHelp : Part::kCaller;
  Row& row = cell({call.site, call.tid, part});
  const auto weighed = [&](const Counts& counts, size_t event) {
    if (call.missed[event] == 0) return counts[event];
    return static_cast<uint64_t>(static_cast<double>(counts[event]) * (1.0 - call.missed[event]));
  };
  row.sampled |= call.sampled;
  row.scaled |= call.scaled;
  row.spin_ns += call.spin_ns;
  if (whole) {
    row.wall_ns.add(call.wall_ns);
  } else {
    row.pieces_wall_ns += call.wall_ns;
  }
  row.nested_wall_ns += std::min(call.nested_wall_ns, call.wall_ns);
  row.recursed_wall_ns += std::min(call.recursed_wall_ns, call.wall_ns);
  if (whole && call.work) {
    row.work = {row.work.flops + call.work->flops, row.work.bytes + call.work->bytes};
    ++row.calls_with_work;
  }
  for (size_t event = 0; event < events_; ++event) {
    EventSums& tally = row.sums[event];
    tally.self += weighed(call.self, event);
    tally.waiting += weighed(call.waiting, event);
    tally.nested += weighed(call.nested, event);
    tally.recursed += weighed(call.recursed, event);
    tally.partial_calls += has(call.partial, event);
    tally.calls_with_any += whole && call.self[event] > 0;
    tally.missed_calls += call.missed[event];
    const auto self = static_cast<double>(call.self[event]);
    tally.squares += self * self * (1.0 - call.missed[event]);
    tally.variance += call.variance[event];
  }
  for (const WorkerShare& share : call.workers) {
    Row& worker = cell({{.op = call.site.op}, share.tid, Part::kThreadOnly});
    for (size_t event = 0; event < events_; ++event) {
      row.sums[event].workers += weighed(share.counts, event);
      row.sums[event].workers_waiting += weighed(share.waiting, event);
      worker.sums[event].waiting += share.waiting[event];
      worker.sums[event].self += share.counts[event];
      worker.sums[event].workers += share.counts[event];
      worker.sums[event].partial_calls += has(call.partial | call.skipped, event);
      worker.sums[event].variance += share.variance[event];
      row.sums[event].workers_variance += share.variance[event];
    }
    worker.sampled |= call.sampled;
    worker.scaled |= call.scaled;
    worker.spin_ns += call.spin_ns;
  }
  flush_if_full();
}

void Batch::add(const Remainder& remainder) {
  tables_.add(remainder);
  Row& row = cell({{.op = RowKey::kNoOp}, remainder.tid, Part::kThreadOnly});
  for (size_t event = 0; event < events_; ++event) {
    row.sums[event].partial_calls += has(remainder.coverage.gaps, event);
    row.sums[event].self += remainder.outside_ops[event] + remainder.unattributed[event];
    row.sums[event].variance += remainder.variance[event];
    if (remainder.variance[event] > 0) row.sampled |= bit(event);
  }
  flush_if_full();
}

void Batch::add(const PlainCalls& calls) {
  Lane& lane = lanes_[calls.context.tid];
  if (lane.context == Recent::kUnused || contexts_[lane.context] != calls.context) {
    // A thread that goes to and fro between two phases gets the same two back.
    const auto latest = contexts_.end() - std::min<ptrdiff_t>(std::ssize(contexts_), 16);
    lane.context = static_cast<uint32_t>(std::find(latest, contexts_.end(), calls.context) -
                                         contexts_.begin());
    if (lane.context == contexts_.size()) contexts_.push_back(calls.context);
  }
  const uint32_t context = lane.context;
  for (const PlainCall& call : calls.calls) {
    if (call.path >= lane.recent.size()) {
      recent_count_ += call.path + 1 - lane.recent.size();
      lane.recent.resize(call.path + 1);
      lane.cells.resize(call.path + 1);
    }
    Recent& recent = lane.recent[call.path];
    if (recent.context != context || recent.shape != call.shape) {
      empty(recent, call.path);
      recent.context = context;
      recent.shape = call.shape;
      lane.cells[call.path] = nullptr;
    }
    recent.nested_wall_ns += call.nested_wall_ns;
    recent.self_cpu_ns += call.self_cpu_ns;
    recent.nested_cpu_ns += call.nested_cpu_ns;
    if (recent.wall_ns.add(call.wall_ns)) continue;
    if (!lane.cells[call.path]) lane.cells[call.path] = &cell_of(recent, call.path);
    Row& row = *lane.cells[call.path];
    row.wall_ns.add(call.wall_ns);
    for_each_event(calls.context.partial, [&](size_t event) {
      if (event < events_) ++row.sums[event].partial_calls;
    });
    if (recent.wall_ns.is_worn(call.wall_ns)) empty(recent, call.path);
  }
  flush_if_full();
}

Row& Batch::cell_of(const Recent& recent, PathId path) {
  const PlainCalls::Context& context = contexts_[recent.context];
  return cell({{names_.path(path).op, recent.shape, context.phase, path}, context.tid});
}

void Batch::empty(Recent& recent, PathId path) {
  if (recent.context == Recent::kUnused) return;
  const PlainCalls::Context& context = contexts_[recent.context];
  Row& row = cell_of(recent, path);
  row.wall_ns.merge(recent.wall_ns);
  row.nested_wall_ns += recent.nested_wall_ns;
  row.sampled |= context.sampled;
  for (size_t event = 0; event < events_; ++event) {
    EventSums& tally = row.sums[event];
    if (has(context.partial, event)) tally.partial_calls += recent.wall_ns.count();
    if (event != context.cpu_time) continue;
    tally.self += recent.self_cpu_ns;
    tally.nested += recent.nested_cpu_ns;
  }
  recent = {};
}

void Batch::flush_cell(const Key& key, Row& cell) {
  const Site& site = key.site;
  if (key.part != Part::kThreadOnly) {
    if (const uint64_t calls = cell.wall_ns.count(); calls && site.shape != kNoLabel) {
      cell.shapes = ShapeRange(names_.label(site.shape));
      if (const auto work = names_.work_of_shape(site.op, site.shape)) {
        const uint64_t others = calls - std::exchange(cell.calls_with_work, calls);
        cell.work = {cell.work.flops + others * work->flops,
                     cell.work.bytes + others * work->bytes};
      }
    }
    tables_.row(Breakdown::kOp, {site.op, 0}).merge(cell);
    tables_.row(Breakdown::kPhase, {site.op, site.phase}).merge(cell);
    tables_.row(Breakdown::kPath, {site.op, site.path}).merge(cell);
    if (key.part == Part::kAboveHelp) return;  // whose shape is not known
    tables_.row(Breakdown::kShape, {site.op, site.shape}).merge(cell);
    // A thread's row has what that thread counted, and its workers have rows of their own.
    for (EventSums& tally : cell.sums) {
      const double own_share = 1 - static_cast<double>(tally.workers) /
                                       static_cast<double>(std::max<uint64_t>(tally.self, 1));
      tally = {.self = tally.self - tally.workers,
               .waiting = minus_or_zero(tally.waiting, tally.workers_waiting),
               .partial_calls = tally.partial_calls,
               .missed_calls = tally.missed_calls,
               .squares = tally.squares * own_share * own_share,
               .variance = std::max(tally.variance - tally.workers_variance, 0.0)};
    }
  }
  tables_.row(Breakdown::kThread, {site.op, key.tid}).merge(cell);
}

void Batch::set_events(size_t events) {
  flush();
  events_ = events;
}

void Batch::flush() {
  for (auto& [tid, lane] : lanes_) {
    for (PathId path = 0; path < lane.recent.size(); ++path) empty(lane.recent[path], path);
  }
  for (auto& [key, cell] : cells_) flush_cell(key, cell);
  cells_ = decltype(cells_)();
  lanes_.clear();
  recent_count_ = 0;
  contexts_.clear();
}

}  // namespace opstat::profile
