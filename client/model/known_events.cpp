#include "client/model/known_events.h"

#include <algorithm>

#include "collectors/events/event.h"
#include "os/text.h"

namespace opstat::client {

KnownEvents::KnownEvents(const v1::Process& process, profile::EventMask among) {
  for (size_t index = 0; const v1::Event& event : process.events()) {
    if (event.available() && profile::has(among, index))
      by_name.try_emplace(event.generic_name(), index);
    ++index;
  }
  cpu_time = find("task-clock");
  for (const char* name : {"cache-misses", "llc-misses", "LLC-load-misses", "l2-misses",
                           "l1d-misses", "L1-dcache-load-misses", "dtlb-misses", "branch-misses"}) {
    if (!misses) misses = find(name);
  }
}

std::optional<size_t> KnownEvents::find(const std::string& generic_name) const {
  const auto found = by_name.find(generic_name);
  return found == by_name.end() ? std::nullopt : std::optional(found->second);
}

std::optional<size_t> find_event_name(const std::vector<std::string>& names,
                                      std::string_view given) {
  auto found = std::ranges::find(names, os::lower_case(given), os::lower_case);
  if (found == names.end())
    found = std::ranges::find(names, collectors::canonical_name(given), collectors::canonical_name);
  return found == names.end() ? std::nullopt : std::optional<size_t>(found - names.begin());
}

bool counts_time(const v1::Event& event) {
  return event.generic_name() == "task-clock" || event.generic_name() == "cpu-clock";
}

}  // namespace opstat::client
