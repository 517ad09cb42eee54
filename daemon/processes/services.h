// What every process is counted with.
#pragma once

#include "collectors/perf/prices.h"
#include "collectors/symbols/naming.h"
#include "daemon/loop/background.h"
#include "daemon/markers/tick_clock.h"
#include "daemon/processes/flight_recorder.h"
#include "daemon/trust/identity.h"
#include "daemon/trust/scheduler.h"

namespace opstat::daemon {

struct Services {
  EventLoop& loop;
  Background& background;
  collectors::EventOpener& opener;
  TickClock& clock;
  Accounts& accounts;
  Scheduler& scheduler;
  FlightBudget& flight_budget;
  collectors::Binaries& binaries;
  const FileOpener& open_file;  // for what is closed again at once
  size_t inherit_cpus;          // the most for which threads inherit their events
  std::optional<collectors::RecordPrices> record_prices{};
  // It serves one command, so it can give any process rings as large as a launched one's.
  bool is_private = false;
  bool may_lock_memory = false;  // past its limit
  std::string container_logs{};  // the kubelet's, if pods are to be named
};

}  // namespace opstat::daemon
