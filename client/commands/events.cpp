#include <fmt/format.h>

#include "client/commands/commands.h"
#include "client/commands/output.h"
#include "client/connect/connection.h"
#include "client/render/table/grid.h"
#include "collectors/events/portable.h"

namespace opstat::client {
namespace {

constexpr size_t kIndent = 28;

std::string list_of(const v1::TryEventsReply& reply) {
  std::string sets;
  std::string events;
  std::map<std::string, std::vector<std::string>> unavailable;
  for (const v1::TryEventsReply::Tried& tried : reply.tried()) {
    const v1::Event& first = tried.events(0);
    if (tried.events_size() > 1) {
      std::vector<std::string> names;
      for (const v1::Event& event : tried.events())
        names.push_back(event.available() ? event.name() : "(" + event.name() + ")");
      sets += hanging("  " + tried.name(), fmt::format("{}", fmt::join(names, ", ")), kIndent);
    } else if (first.available()) {
      const bool software = first.source() == v1::Event::SOURCE_SOFTWARE;
      events += hanging("  " + first.name(),
                        !first.meaning().empty() ? first.meaning()
                        : software               ? "software"
                                                 : "hardware",
                        kIndent);
    } else {
      unavailable[first.reason()].push_back(first.name());
    }
  }
  std::string text = paragraph("CPU: " + reply.cpu()) +
                     "\nSets; their events in brackets are unavailable:\n" + sets;
  if (!events.empty()) text += "\nEvents that can be counted here:\n" + events;
  for (const auto& [reason, names] : unavailable) {
    text += "\n" + paragraph(fmt::format("Unavailable, because {}:", reason)) +
            hanging("", fmt::format("{}", fmt::join(names, ", ")), 4);
  }
  return text +
         "\n-e also takes raw events (r1a8, cpu/event=0x3c,umask=1/), breakpoints and libpfm4's "
         "names.\n";
}

}  // namespace

int events_command(const DaemonOptions& options) {
  v1::TryEventsRequest request;
  for (const std::string& name : collectors::known_names()) request.add_names(name);
  const auto reply = ChosenDaemon::choose(options).and_then(
      [&](const ChosenDaemon& daemon) { return try_events(daemon.endpoint, request); });
  return reply ? print_out(list_of(*reply)) : complain(reply.error(), kFailed);
}

}  // namespace opstat::client
