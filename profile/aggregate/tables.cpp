#include "profile/aggregate/tables.h"

namespace opstat::profile {

void Row::merge(const Row& other) {
  wall_ns.merge(other.wall_ns);
  nested_wall_ns += other.nested_wall_ns;
  recursed_wall_ns += other.recursed_wall_ns;
  sampled |= other.sampled;
  scaled |= other.scaled;
  shapes.merge(other.shapes);
  work.flops += other.work.flops;
  work.bytes += other.work.bytes;
  calls_with_work += other.calls_with_work;
  tallies.resize(other.tallies.size());
  for (size_t event = 0; event < tallies.size(); ++event) {
    Tally& tally = tallies[event];
    const Tally& added = other.tallies[event];
    tally.self += added.self;
    tally.workers += added.workers;
    tally.waiting += added.waiting;
    tally.workers_waiting += added.workers_waiting;
    tally.nested += added.nested;
    tally.recursed += added.recursed;
    tally.partial_calls += added.partial_calls;
    tally.missed_calls += added.missed_calls;
    tally.variance += added.variance;
  }
}

size_t Batch::Hash::operator()(const Key& key) const noexcept {
  size_t hash = key.tid;
  for (const uint32_t part : {key.site.op, key.site.shape, key.site.phase, key.site.path}) {
    hash = hash * 0x9e3779b1 + part;
  }
  return hash;
}

Row& Batch::cell(const Key& key, size_t events) {
  Row& row = cells_[key];
  row.tallies.resize(events);
  return row;
}

void Batch::add(const Call& call, size_t events) {
  const bool whole = call.part == Call::Part::kWhole;
  const Part part = call.part == Call::Part::kAboveLateHelp ? Part::kAboveHelp : Part::kCaller;
  Row& row = cell({call.site, call.tid, part}, events);
  const auto weighed = [&](const Counts& counts, size_t event) {
    if (call.missed[event] == 0) return counts[event];
    return static_cast<uint64_t>(static_cast<double>(counts[event]) * (1.0 - call.missed[event]));
  };
  row.sampled |= call.sampled;
  row.scaled |= call.scaled;
  if (whole) {
    row.wall_ns.add(call.wall_ns);
    row.nested_wall_ns += std::min(call.nested_wall_ns, call.wall_ns);
    row.recursed_wall_ns += std::min(call.recursed_wall_ns, call.wall_ns);
  }
  for (size_t event = 0; event < events; ++event) {
    Tally& tally = row.tallies[event];
    tally.self += weighed(call.self, event);
    tally.waiting += weighed(call.waiting, event);
    tally.nested += weighed(call.nested, event);
    tally.recursed += weighed(call.recursed, event);
    tally.partial_calls += has(call.partial, event);
    tally.missed_calls += call.missed[event];
  }
  for (const WorkerShare& share : call.workers) {
    Row& worker = cell({{.op = call.site.op}, share.tid, Part::kThreadOnly}, events);
    for (size_t event = 0; event < events; ++event) {
      row.tallies[event].workers += weighed(share.counts, event);
      row.tallies[event].workers_waiting += weighed(share.waiting, event);
      worker.tallies[event].waiting += share.waiting[event];
      worker.tallies[event].self += share.counts[event];
      worker.tallies[event].workers += share.counts[event];
      worker.tallies[event].partial_calls += has(call.partial | call.skipped, event);
      worker.tallies[event].variance += share.variance[event];
      row.tallies[event].variance += share.variance[event];
    }
    worker.sampled |= call.sampled;
    worker.scaled |= call.scaled;
  }
}

void Batch::add(const Remainder& remainder, size_t events) {
  rest_.add(remainder);
  Row& row = cell({{.op = RowKey::kNoOp}, remainder.tid, Part::kThreadOnly}, events);
  for (size_t event = 0; event < events; ++event) {
    row.tallies[event].partial_calls += has(remainder.coverage.gaps, event);
    row.tallies[event].self += remainder.outside_ops[event] + remainder.unattributed[event];
  }
}

Row& Tables::row(Breakdown by, RowKey key) {
  auto& rows = rows_[static_cast<size_t>(by)];
  if (by != Breakdown::kOp && rows.size() >= kMostRows && !rows.contains(key)) {
    static_assert(kOtherLabel == kOtherPath);
    key.label = by == Breakdown::kThread ? 0 : kOtherLabel;
  }
  return rows[key];
}

void Tables::absorb(Batch& batch, const Names& names) {
  for (auto& [key, cell] : batch.cells_) {
    const Site& site = key.site;
    if (key.part != Batch::Part::kThreadOnly) {
      if (const uint64_t calls = cell.wall_ns.count(); calls && site.shape != kNoLabel) {
        cell.shapes = ShapeRange(names.label(site.shape));
        if (const auto work = names.work_of_shape(site.op, site.shape)) {
          cell.work = {calls * work->flops, calls * work->bytes};
          cell.calls_with_work = calls;
        }
      }
      row(Breakdown::kOp, {site.op, 0}).merge(cell);
      row(Breakdown::kPhase, {site.op, site.phase}).merge(cell);
      row(Breakdown::kPath, {site.op, site.path}).merge(cell);
      if (key.part == Batch::Part::kAboveHelp) continue;  // whose shape is not known
      row(Breakdown::kShape, {site.op, site.shape}).merge(cell);
      // A thread's row has what that thread counted, and its workers have rows of their own.
      for (Tally& tally : cell.tallies) {
        tally = {.self = tally.self - tally.workers,
                 .waiting = minus_or_zero(tally.waiting, tally.workers_waiting),
                 .partial_calls = tally.partial_calls,
                 .missed_calls = tally.missed_calls};
      }
      cell.sampled = 0;
    }
    row(Breakdown::kThread, {site.op, key.tid}).merge(cell);
  }
  rest_.add(batch.rest_);
  batch = {};
}

void Tables::merge(const Tables& other) {
  for (size_t by = 0; by < kBreakdowns; ++by) {
    for (const auto& [key, added] : other.rows_[by])
      row(static_cast<Breakdown>(by), key).merge(added);
  }
  rest_.add(other.rest_);
}

}  // namespace opstat::profile
