// Event names, as perf and libpfm4 spell them, and what the kernel calls them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "os/error.h"

namespace opstat::collectors {

inline constexpr std::string_view kDefaultEvents =
    "cycles,instructions,cache-references,cache-misses,task-clock,page-faults";

// The fields of perf_event_attr that select an event.
struct EventCode {
  enum class Modes : uint32_t { kUser, kKernel, kBoth };

  uint32_t type = 0;
  uint32_t breakpoint_type = 0;
  uint64_t config = 0;
  uint64_t config1 = 0;
  uint64_t config2 = 0;
  Modes modes = Modes::kUser;

  bool operator==(const EventCode&) const = default;
  bool is_hardware() const;
  // Too frequent for a sample of every count.
  bool is_frequent() const;
  bool counts_kernel() const { return modes != Modes::kUser; }
  // As the kernel's records have them.
  bool is_page_faults() const;
  bool is_task_clock() const;
};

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
