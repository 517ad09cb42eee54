#include "client/model/report_row.h"

#include <algorithm>
#include <cmath>

#include "profile/counts.h"

namespace opstat::client {
namespace {

void add_sums(Sums& sums, uint64_t& calls, const ReportRow& added) {
  sums.resize(added.counts.size());
  for (size_t event = 0; event < sums.size(); ++event) {
    if (!sums[event] && !added.counts[event]) continue;
    if (!sums[event]) sums[event] = Sum::uncounted(calls);
    sums[event]->add(added.counts[event].value_or(Sum::uncounted(added.calls_to_count)));
  }
  calls += added.calls_to_count;
}

}  // namespace

uint64_t in_quadrature(uint64_t a, uint64_t b) {
  return static_cast<uint64_t>(std::llround(std::hypot(a, b)));
}

Sum Sum::uncounted(uint64_t calls) {
  return calls ? Sum{.partial_calls = calls, .error = std::nullopt} : Sum{};
}

Quantity Sum::quantity() const {
  Quantity count{is_lower_bound() ? Quantity::State::kLowerBound : Quantity::State::kKnown,
                 static_cast<double>(self), weaker(method, v1::METHOD_EXACT)};
  if (is_estimate()) count.error = error;
  return count;
}

Quantity Sum::for_formula(uint64_t calls) const {
  Quantity count = quantity();
  count.state = is_counted_well(calls) ? Quantity::State::kKnown : Quantity::State::kLowerBound;
  return count;
}

Quantity Sum::without_waiting(uint64_t calls) const {
  Quantity work = for_formula(calls);
  work.value = static_cast<double>(profile::minus_or_zero(self, waiting));
  if (waiting_error.value_or(0) == 0) return work;
  work.method = weaker(work.method, v1::METHOD_SAMPLED);
  // The samples of waiting are among those of a sampled count, so the two errors do not add up.
  if (work.error) work.error = std::max(*work.error, static_cast<double>(*waiting_error));
  return work;
}

void Sum::add(const Sum& other) {
  total = self += other.self;
  workers += other.workers;
  waiting += other.waiting;
  if (other.waiting_error)
    waiting_error = in_quadrature(waiting_error.value_or(0), *other.waiting_error);
  partial_calls += other.partial_calls;
  method = weaker(method, other.method);
  error = error && other.error ? std::optional(in_quadrature(*error, *other.error)) : std::nullopt;
}

Floor Floor::of(const v1::Row& row) {
  const v1::Floor& floor = row.floor();
  Floor copy{floor.ns(), floor.compute_ns(), floor.compute_as_run_ns(), {}, row.has_floor()};
  std::copy_n(floor.memory_ns().begin(),
              std::min<int>(floor.memory_ns_size(), kMemoryLevels.size()), copy.memory_ns.begin());
  return copy;
}

void Floor::add(const Floor& other) {
  is_known = is_known || other.is_known;
  ns += other.ns;
  compute_ns += other.compute_ns;
  compute_as_run_ns += other.compute_as_run_ns;
  std::ranges::transform(memory_ns, other.memory_ns, memory_ns.begin(), std::plus());
}

void WorkSum::add(const WorkSum& other) {
  if (other.flops > flops) type = other.type;
  flops += other.flops;
  bytes += other.bytes;
  weight_bytes += other.weight_bytes;
  kv_cache_bytes += other.kv_cache_bytes;
  activation_bytes += other.activation_bytes;
  floor.add(other.floor);
  wall_ns += other.wall_ns;
  has_stated = has_stated || other.has_stated;
  has_unstated = has_unstated || other.has_unstated;
  has_estimated_time = has_estimated_time || other.has_estimated_time;
}

void ReportRow::Nested::add(const ReportRow& row) { add_sums(counts, calls, row); }

const v1::Op& op_at(const v1::Process& process, uint32_t index) {
  return process.ops(static_cast<int>(index));
}

ReportRow::ReportRow(const v1::Process& process, std::string its_name)
    : name(std::move(its_name)), counts(static_cast<size_t>(process.events_size())) {}

ReportRow::ReportRow(const v1::Process& process, const v1::Row& of)
    : ReportRow(process, "(no op)") {
  source = &of;
  tid = of.tid();
  calls = of.calls();
  estimated_calls = of.estimated_calls();
  self_ns = of.time_ns().self();
  total_ns = of.time_ns().total();
  cpu_wait_ns = of.cpu_wait_ns();

  for (const v1::Count& count : of.counts()) {
    counts.at(count.event()) = {
        count.self(),
        count.total(),
        count.workers(),
        count.partial_calls(),
        count.method(),
        count.has_error() ? std::optional(count.error()) : std::nullopt,
        count.waiting(),
        count.has_waiting_error() ? std::optional(count.waiting_error()) : std::nullopt};
  }
  for (const v1::Multiplies& kind : of.multiplies())
    multiplies[{kind.isa(), kind.type()}] += kind.cpu_ns();
  if (!of.has_op()) return;
  op = &op_at(process, of.op());
  if (op->role() != v1::Op::ROLE_ESTIMATED) calls_to_count = calls;
  work = {.flops = of.work().flops(),
          .bytes = of.work().bytes(),
          .weight_bytes = of.work().weight_bytes(),
          .kv_cache_bytes = of.work().kv_cache_bytes(),
          .activation_bytes = of.work().activation_bytes(),
          .type = of.work().types_size() == 1 ? of.work().types(0) : std::string_view(),
          .floor = Floor::of(of),
          .wall_ns = of.has_work() ? total_ns : self_ns,
          .has_stated = of.has_work(),
          .has_unstated = !of.has_work() && calls > 0,
          .has_estimated_time = op->role() == v1::Op::ROLE_ESTIMATED};
  name = op->name();
  type = op->type();
  shape = of.breakdown() == v1::BREAKDOWN_SHAPE ? of.label() : of.shape();
  for (const v1::Op::Detail& detail : op->details()) {
    if (shape.empty() && detail.key() == "Input 0") shape = detail.value();
  }
}

void ReportRow::add(const ReportRow& other) {
  calls += other.calls;
  estimated_calls += other.estimated_calls;
  self_ns += other.self_ns;
  cpu_wait_ns += other.cpu_wait_ns;
  total_ns = self_ns;  // totals overlap where ops nest, so they have no sum
  for (const auto& [kind, cpu_ns] : other.multiplies) multiplies[kind] += cpu_ns;
  add_sums(counts, calls_to_count, other);
}

std::vector<std::string> path_of(const v1::Process& process, const ReportRow& row) {
  std::vector<std::string> names;
  for (const uint32_t index : row.source->path()) names.push_back(op_at(process, index).name());
  names.push_back(row.name);
  return names;
}

}  // namespace opstat::client
