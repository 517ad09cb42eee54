#pragma once

#include <string_view>

namespace opstat::adapters {

// A function that the library at `address` does not export, from its file's table of symbols. Null
// if the file is stripped.
void* hidden_symbol(const void* address, std::string_view name);

}  // namespace opstat::adapters
