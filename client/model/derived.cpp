#include "client/model/derived.h"

#include <algorithm>
#include <cmath>

namespace opstat::client {
namespace {

// A count for a formula. A server's months of calls keep their ratios if one call in 1,000 was not
// counted in full.
Quantity input_of(const Sum& sum, uint64_t calls) {
  Quantity count = sum.quantity();
  count.state =
      sum.partial_calls > calls / 1000 ? Quantity::State::kLowerBound : Quantity::State::kKnown;
  return count;
}

// A spin loop's IPC and miss rate say nothing of the op, so waiting is taken off.
Quantity without_waiting(const Sum& sum, uint64_t calls) {
  Quantity work = input_of(sum, calls);
  work.value = static_cast<double>(profile::minus_or_zero(sum.self, sum.waiting));
  if (sum.waiting_error.value_or(0) == 0) return work;
  work.method = std::max(work.method, v1::METHOD_SAMPLED);
  // The samples of waiting are among those of a sampled count, so the two errors do not add up.
  if (work.error) work.error = std::max(*work.error, static_cast<double>(*sum.waiting_error));
  return work;
}

// The share of a count that a `part` of its samples make up. The interval is about Wilson's.
Quantity part_of_samples(uint64_t part, const Quantity& count) {
  Quantity share = Quantity::exactly(static_cast<double>(part)) / count;
  if (share.is_known() && count.error) {
    const double doubt = *count.error / count.value;
    share.error = doubt * std::sqrt(std::max(0.0, share.value * (1 - share.value)) + doubt * doubt);
  }
  return as_share(share);
}

template <typename Count>
void derive_top_down(const View& view, const Count& count, Derived& out) {
  const std::string& formula = view.process.top_down().formula();
  const double width = view.process.top_down().width();
  const Quantity one = Quantity::exactly(1);
  const Quantity slots = width > 0 ? width * count("cycles") : count("td-slots");
  // Only some cores have these events, and older captures lack them.
  const auto correction = [&](const char* name) {
    return view.known.find(name) ? count(name) : Quantity::exactly(0);
  };
  const Quantity front = count("td-frontend") - correction("td-dropped");
  const Quantity back = count("td-backend") + 5 * correction("td-clears");
  const Quantity retired = count("td-retired");
  const Quantity issued = count("td-issued");
  const Quantity recovery = count("td-recovery");
  // An erratum counts one slot too many in each cycle.
  const Quantity extra = Quantity::exactly(formula == "arm-n2" ? 1 / width : 0);

  const Quantity frontend = front / slots - extra;
  if (frontend.is_absent()) return;
  Quantity backend = back / slots;
  Quantity retiring = retired / slots;
  Quantity wasted;
  if (formula == "skylake") {
    wasted = (issued - retired + width * recovery) / slots;
    if (!wasted.is_absent()) backend = one - (front + issued + width * recovery) / slots;
  } else if (formula == "intel") {
    wasted = one - (front + back + retired) / slots;
  } else if (formula == "amd") {
    wasted = (issued - retired) / slots;
  } else if (formula.starts_with("arm")) {
    const Quantity unstalled = one + extra - (front + back) / slots;
    const Quantity useful = retired / issued;
    wasted = unstalled * (one - useful);
    if (!wasted.is_absent()) retiring = unstalled * useful;
  }
  // Even exact counters start a few cycles apart, which can put a share just past its bounds.
  out.retiring = as_share(retiring);
  out.bad_speculation = as_share(wasted);
  out.frontend_bound = as_share(frontend);
  out.backend_bound = as_share(backend);
}

// A rate of exact counts is left as it is: two events need not count the same accesses.
Quantity rate_of(const Quantity& misses, const Quantity& tries) {
  const Quantity rate = misses / tries;
  return rate.is_estimate() ? as_share(rate) : rate;
}

}  // namespace

Derived derive(const View& view, const ReportRow& row) {
  if (row.is_remainder) return {};
  const auto count_at = [&](std::optional<size_t> event) {
    const std::optional<Sum> sum = view.sum(row, event);
    return sum ? without_waiting(*sum, row.calls_to_count + row.nested.calls) : Quantity{};
  };
  const auto count = [&](const char* name) { return count_at(view.known.find(name)); };
  Derived derived;
  derived.ipc = count("instructions") / count("cycles");
  derived.mpki = 1000 * count_at(view.known.misses) / count("instructions");
  derived.miss_rate = rate_of(count("cache-misses"), count("cache-references"));
  derived.branch_miss_rate = rate_of(count("branch-misses"), count("branches"));
  if (view.process.has_top_down()) derive_top_down(view, count, derived);
  return derived;
}

Quantity workers_share(const View& view, const ReportRow& row) {
  if (!view.sum(row, view.known.cpu_time)) return {};
  const Sum& own = *row.counts[*view.known.cpu_time];
  // Only the op's own part is split into the caller's and the workers'.
  if (own.self == 0 || view.amount(own) > 2 * own.self) return {};
  return part_of_samples(own.workers, input_of(own, row.calls_to_count));
}

Quantity waiting_share(const View& view, const ReportRow& row) {
  const std::optional<Sum> sum = view.sum(row, view.known.cpu_time);
  if (!sum || sum->self == 0) return {};
  const Quantity cpu = input_of(*sum, row.calls_to_count + row.nested.calls);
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
      1 / static_cast<double>(row.self_ns * view.teams.size()) * without_waiting(sum, row.calls);
  efficiency.value = *share;
  return as_share(efficiency);
}

}  // namespace opstat::client
