#include "client/model/metric_inputs.h"

#include <cmath>

#include "client/model/view.h"

namespace opstat::client {
namespace {

// An op's stated work covers the ops nested in it and all its threads, so a count that is set
// against that work must cover the same.
Quantity count_over_work(const View& view, const ReportRow& row, size_t event) {
  constexpr double kSlack = 1.02;
  // The process's total has the work of all ops, but also the counts between ops.
  const bool is_total = !row.source && row.calls == 0 && row.work.bytes == view.all_ops.work.bytes;
  if (is_total && view.all_ops.calls > 0) return count_over_work(view, view.all_ops, event);
  std::optional<Sum> sum = view.sum(row, event);
  const auto counted_ns = static_cast<double>(row.total_ns);
  const auto stated_ns = static_cast<double>(row.work.wall_ns);
  const bool is_one_of_threads = &view.by == kByThread && view.process.thread_count() > 1;
  if (!sum || is_one_of_threads || counted_ns > kSlack * stated_ns) return {};
  if (stated_ns > kSlack * counted_ns) return {Quantity::State::kUnknown};
  if (const uint64_t total = row.counts[event].value_or(Sum{}).total; total > sum->self) {
    sum->self = total;
    if (sum->is_estimate()) sum->error.reset();  // which was that of the op's own part
  }
  return sum->without_waiting(row.calls_to_count + row.nested.calls);
}

}  // namespace

MetricInputs MetricInputs::of(const View& view, const ReportRow& row) {
  MetricInputs inputs;
  if (row.is_remainder) return inputs;
  for (const auto& [name, event] : view.known.by_name) {
    const std::optional<Sum> sum = view.sum(row, event);
    inputs.counts[name] =
        sum ? sum->without_waiting(row.calls_to_count + row.nested.calls) : Quantity{};
    if (name == "dram-bytes") inputs.counts[name] = count_over_work(view, row, event);
    if (event == view.known.misses) inputs.misses_event = name;
  }
  if (const v1::TopDown& top_down = view.process.top_down(); view.process.has_top_down())
    inputs.top_down = TopDown{top_down.formula(), static_cast<double>(top_down.width())};
  inputs.work = row.work;
  if (!has_times(view.process)) inputs.work.wall_ns = 0;
  return inputs;
}

MetricInputs MetricInputs::possible_in(const View& view) {
  MetricInputs inputs = of(view, view.all_ops);
  for (auto& [name, count] : inputs.counts) count = Quantity::exactly(1);
  inputs.work.has_unstated = false;
  return inputs;
}

Quantity MetricInputs::count(std::string_view generic_name) const {
  const auto found = counts.find(generic_name);
  return found == counts.end() ? Quantity{} : found->second;
}

Quantity MetricInputs::stated(uint64_t amount) const {
  if (!work.has_stated || amount == 0) return {};
  return {work.has_unstated ? Quantity::State::kLowerBound : Quantity::State::kKnown,
          static_cast<double>(amount)};
}

Quantity MetricInputs::per_ns(const Quantity& amount) const {
  if (work.wall_ns == 0) return {};
  Quantity rate = amount;
  rate.value /= static_cast<double>(work.wall_ns);
  if (work.has_estimated_time) {
    rate.method = v1::METHOD_ESTIMATED;
    rate.error.reset();
  }
  return rate;
}

MetricInputs MetricInputs::scaled(double factor) const {
  MetricInputs inputs = *this;
  for (auto& [name, count] : inputs.counts) count = factor * count;
  for (uint64_t* amount : {&inputs.work.flops, &inputs.work.bytes, &inputs.work.wall_ns})
    *amount =
        static_cast<uint64_t>(std::min(std::round(factor * static_cast<double>(*amount)), 1e19));
  return inputs;
}

void MetricInputs::add(const MetricInputs& other) {
  for (auto& [name, sum] : counts) sum = sum + other.count(name);
  work.add(other.work);
}

}  // namespace opstat::client
