// Fits names into a column. "…" stands for what is left out, and for nothing else.
#pragma once

#include <string>
#include <vector>

namespace opstat::client {

// Names that differ still do afterwards. They must be printable.
std::vector<std::string> shortened_apart(const std::vector<std::string>& names, size_t width);

}  // namespace opstat::client
