// Which adapters a command gets, and the variables that give them to it.
#pragma once

#include "client/launch/environment.h"

namespace opstat::client {

// For --adapter.
std::string adapter_help();

// Turns what a user typed into "auto", "none", or adapters' own names with commas between.
Result<std::string> parse_adapters(std::string_view typed);

bool has_adapter(const std::string& parsed, std::string_view name);

Result<> add_adapters(Environment& environment, const std::string& parsed);

}  // namespace opstat::client
