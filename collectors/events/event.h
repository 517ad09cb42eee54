// Event names, as perf and libpfm4 spell them, and what the kernel calls them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collectors/request/event_code.h"
#include "os/error.h"

namespace opstat::collectors {

inline constexpr std::string_view kDefaultEvents =
    "cycles,instructions,cache-references,cache-misses,task-clock,page-faults";

struct Event {
  std::string name;
  std::string generic_name;  // perf's or opstat's name for it on any CPU, if it has one
  EventCode code;
  std::optional<std::string> unavailable{};       // why it cannot be counted
  std::vector<std::optional<EventCode>> codes{};  // for each kind of core that has it
  std::string meaning{};
  std::string level{};  // of the cache that it misses

  bool operator==(const Event&) const = default;
};

struct Machine;

// Takes a list as for perf's -e; an empty one means the default events.
Result<std::vector<Event>> parse_events(std::string_view list, const Machine& machine);
Result<std::vector<Event>> parse_events(std::string_view list);

// One spelling for all that -e takes for an event, whatever the machine: "Faults:u" and
// "page-faults" both give "page-faults", and an event that is renamed gives its new name.
std::string canonical_name(std::string_view name);

}  // namespace opstat::collectors
