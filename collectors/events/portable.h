// opstat's own names, which mean the same on every CPU, and the sets of them.
#pragma once

#include <optional>

#include "collectors/events/event.h"
#include "collectors/events/machine.h"

namespace opstat::collectors {

// A generic or portable event, with its code for each kind of core, and what it means there.
std::optional<Event> find_named_event(std::string_view name, const Machine& machine);

// The names of a set's events; none if there is no such set.
std::vector<std::string> find_set(std::string_view name, const Machine& machine);

// The sets, then the portable events, then perf's generic ones.
std::vector<std::string> known_names();

}  // namespace opstat::collectors
