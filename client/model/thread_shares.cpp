#include "client/model/thread_shares.h"

#include <algorithm>
#include <cmath>

namespace opstat::client {
namespace {

// The share of a count that a `part` of its samples make up. The interval is about Wilson's.
Quantity part_of_samples(uint64_t part, const Quantity& count) {
  Quantity share = Quantity::exactly(static_cast<double>(part)) / count;
  if (share.is_known() && count.error) {
    const double doubt = *count.error / count.value;
    share.error = doubt * std::sqrt(std::max(0.0, share.value * (1 - share.value)) + doubt * doubt);
  }
  return as_share(share);
}

}  // namespace

Quantity workers_share(const View& view, const ReportRow& row) {
  if (!view.sum(row, view.known.cpu_time)) return {};
  const Sum& own = *row.counts[*view.known.cpu_time];
  // Only the op's own part is split into the caller's and the workers'.
  if (own.self == 0 || view.amount(own) > 2 * own.self) return {};
  return part_of_samples(own.workers, own.for_formula(row.calls_to_count));
}

Quantity waiting_share(const View& view, const ReportRow& row) {
  const std::optional<Sum> sum = view.sum(row, view.known.cpu_time);
  if (!sum || sum->self == 0) return {};
  const Quantity cpu = sum->for_formula(row.calls_to_count + row.nested.calls);
  if (cpu.is_estimate() || !sum->is_waiting_estimated()) return part_of_samples(sum->waiting, cpu);
  const Quantity waiting{Quantity::State::kKnown, static_cast<double>(sum->waiting),
                         v1::METHOD_SAMPLED, static_cast<double>(*sum->waiting_error)};
  return as_share(waiting / cpu);
}

Quantity parallel_efficiency(const View& view, const ReportRow& row) {
  const std::optional<double> share = view.teams.efficiency(row);
  if (!share) return {};
  const Sum& sum = *row.counts[*view.known.cpu_time];
  if (!sum.is_estimate() && !sum.is_waiting_estimated())
    return {Quantity::State::kKnown, *share, sum.method};
  Quantity efficiency =
      1 / static_cast<double>(row.self_ns * view.teams.size()) * sum.without_waiting(row.calls);
  efficiency.value = *share;
  return as_share(efficiency);
}

}  // namespace opstat::client
