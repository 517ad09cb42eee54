#pragma once

#include <opstat/opstat.h>

#include <string_view>

namespace opstat::adapters {

// The handle for a call of a oneDNN primitive, from the line that its verbose mode would print.
opstat_op shaped_primitive(opstat_op op, std::string_view line);

}  // namespace opstat::adapters
