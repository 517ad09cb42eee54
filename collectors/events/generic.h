// The events that perf names alike on every CPU.
#pragma once

#include <optional>

#include "collectors/events/event.h"

namespace opstat::collectors {

// In any letter case.
std::optional<Event> find_generic_event(std::string_view name);
std::vector<std::string> generic_event_names();

}  // namespace opstat::collectors
