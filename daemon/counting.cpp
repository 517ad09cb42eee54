#include "daemon/counting.h"

#include "daemon/loop/log.h"

namespace opstat::daemon {
namespace {

std::optional<collectors::RecordPrices> record_prices(Counting& counting) {
  const TimeSlice slice(counting.scheduler, counting.accounts.of(geteuid()));
  const auto prices = collectors::measure_record_prices(counting.opener);
  if (!prices) log::debug("the cost of records is not known: " + prices.error().message);
  return prices ? std::optional(*prices) : std::nullopt;
}

}  // namespace

Counting::Counting(const Options& options, CountingOptions defaults, os::Fd broker_socket,
                   os::Fd markers)
    : broker(std::move(broker_socket)),
      accounts(log::warn),
      open_file([this](const os::FileRequest& file) { return broker.open_file(file); }),
      opener(broker, scheduler),
      clock(!options.kernel_clock && TickClock::cpu_counter_is_stable()),
      flight_budget(options.flight_recorder_mb << 20),
      binaries([this](const os::FileRequest& file) { return opener.open_file(file); }),
      registry({loop, background, opener, clock, accounts, scheduler, flight_budget, binaries,
                open_file, options.inherit_cpus, record_prices(*this), options.is_private,
                options.may_lock_memory, options.container_logs},
               std::move(defaults)),
      marker_server(std::move(markers), registry) {
  registry.set_listener([this](const std::shared_ptr<Process>& process) {
    watches.add_process(*process);
    recordings.add_process(process);
  });
  registry.set_on_forget(
      [this](const std::shared_ptr<Process>& process) { series_feed.forget(*process); });
}

void Counting::run_once(int longest_wait_ms) {
  // As unsigned, -1 is the longest.
  const auto shorter = [](int a, int b) { return static_cast<int>(std::min<unsigned>(a, b)); };
  loop.run_once(shorter(timeout_ms, longest_wait_ms));
  timeout_ms = registry.run_due();
  if (marker_server.sweep_links()) timeout_ms = shorter(timeout_ms, 10);
  runs.notify_ended();
}

}  // namespace opstat::daemon
