#pragma once

#include "collectors/events/event.h"

namespace opstat::collectors {

// The error's code is ENOENT if libpfm4 has no event of that name on this CPU.
Result<EventCode> ask_libpfm(const std::string& name);

// Of this CPU's own events.
std::vector<std::string> libpfm_names();

}  // namespace opstat::collectors
