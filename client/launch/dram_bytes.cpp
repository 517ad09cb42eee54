#include "client/launch/dram_bytes.h"

#include "client/connect/connection.h"
#include "collectors/events/machine.h"

namespace opstat::client {

bool has_code_for_dram_bytes() {
  const auto events = collectors::parse_events("dram-bytes");
  return collectors::Machine::here().has_pmu && events && !events->front().unavailable;
}

Result<> try_dram_bytes(const DaemonOptions& options) {
  if (!has_code_for_dram_bytes()) return fail("this machine has no counter for it");
  v1::TryEventsRequest request;
  request.add_names("dram-bytes");
  const auto reply = ChosenDaemon::choose(options).and_then(
      [&](const ChosenDaemon& daemon) { return try_events(daemon.endpoint, request); });
  if (!reply) return fail(reply.error());
  const v1::Event& event = reply->tried(0).events(0);
  return event.available() ? Result<>() : fail(Error{event.reason()});
}

}  // namespace opstat::client
