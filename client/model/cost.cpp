#include "client/model/cost.h"

#include <algorithm>

#include "client/model/known_events.h"

namespace opstat::client {

std::optional<Slowdown> slowdown_of(const v1::Process& process, const v1::Summary& summary) {
  const auto real = [](uint64_t number) { return static_cast<double>(number); };
  const KnownEvents known(process);
  const auto event = known.cpu_time ? known.cpu_time : known.find("cycles");
  const auto balance = std::ranges::find_if(
      summary.balances(), [&](const v1::Balance& each) { return each.event() == event; });
  if (balance == summary.balances().end() || balance->total() == 0) return std::nullopt;
  const double wall_ns = std::max(real(summary.time_ns().total()), 1.0);
  const double cpu_ns = known.cpu_time ? real(balance->total()) : wall_ns;
  // A hook runs on the caller's thread, while the workers wait. Records hit all threads alike.
  const double callers_ns = std::min(wall_ns, cpu_ns);
  const v1::Cost& cost = summary.cost();
  const v1::RecordPrices& prices = process.record_prices();
  const double hooks = real(cost.hook_ns()) / callers_ns;
  const double markers =
      std::max(real(balance->marker_overhead()) / real(balance->total()) - hooks, 0.0);
  const double records =
      (real(cost.fault_records()) * prices.fault_ns() + real(cost.samples()) * prices.sample_ns() +
       real(cost.switches()) * prices.switch_ns()) /
      cpu_ns;

  constexpr double kLeastOwnShare = 0.02;
  const double own = std::max(1 - hooks - markers - records, kLeastOwnShare);
  Slowdown slowdown{markers / own, std::nullopt, real(cost.attach_ns()) / callers_ns / own, {}};
  if (process.runtimes().empty() || process.summaries(0).cost().hook_ns() > 0)
    slowdown.hooks = (hooks + real(cost.hook_around_ns()) / callers_ns) / own;
  if (process.has_record_prices()) slowdown.records = records / own;
  return slowdown;
}

}  // namespace opstat::client
