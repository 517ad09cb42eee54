#include "client/analysis/line.h"

#include <algorithm>
#include <cmath>

namespace opstat::client {

const v1::Op& op_at(const v1::Process& process, uint32_t index) {
  return process.ops(static_cast<int>(index));
}

Line::Line(const v1::Process& process, std::string its_name)
    : name(std::move(its_name)), counts(static_cast<size_t>(process.events_size())) {}

Line::Line(const v1::Process& process, const v1::Row& of) : Line(process, "(no op)") {
  row = &of;
  tid = of.tid();
  calls = of.calls();
  self_ns = of.time_ns().self();
  total_ns = of.time_ns().total();
  if (of.has_work()) work = {of.work().flops(), of.work().bytes()};
  for (const v1::Count& count : of.counts()) {
    counts.at(count.event()) = {
        count.self(),
        count.total(),
        count.workers(),
        count.partial_calls(),
        count.method(),
        count.has_error() ? std::optional(count.error()) : std::nullopt,
        count.waiting(),
        0,
        count.has_waiting_error() ? std::optional(count.waiting_error()) : std::nullopt};
  }
  if (!of.has_op()) return;
  op = &op_at(process, of.op());
  name = op->name();
  type = op->type();
  shape = of.breakdown() == v1::BREAKDOWN_SHAPE ? of.label() : of.shape();
  for (const v1::Op::Detail& detail : op->details()) {
    if (shape.empty() && detail.key() == "Input 0") shape = detail.value();
  }
}

void Line::add(const Line& other) {
  calls += other.calls;
  self_ns += other.self_ns;
  total_ns = self_ns;  // totals overlap where ops nest, so they have no sum
  for (size_t event = 0; event < counts.size(); ++event) {
    const std::optional<Sum>& added = other.counts[event];
    if (!added) continue;
    Sum sum = counts[event].value_or(Sum{});
    sum.total = sum.self += added->self;
    sum.workers += added->workers;
    sum.waiting += added->waiting;
    if (added->waiting_error)
      sum.waiting_error =
          static_cast<uint64_t>(std::hypot(sum.waiting_error.value_or(0), *added->waiting_error));
    sum.partial_calls += added->partial_calls;
    sum.method = std::max(sum.method, added->method);
    if (sum.error && added->error) {
      sum.error = static_cast<uint64_t>(std::llround(std::hypot(*sum.error, *added->error)));
    } else {
      sum.error.reset();
    }
    counts[event] = sum;
  }
}

std::vector<std::string> path_of(const v1::Process& process, const Line& line) {
  std::vector<std::string> names;
  for (const uint32_t index : line.row->path()) names.push_back(op_at(process, index).name());
  names.push_back(line.name);
  return names;
}

}  // namespace opstat::client
