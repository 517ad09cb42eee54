// A shell splits `-e cycles, instructions` into two words, and the second would then pass for the
// command to run. This joins such a list again, before the command line is parsed.
#pragma once

#include <CLI/CLI.hpp>

#include <span>

namespace opstat::client {

// Takes the program's name and its arguments. It leaves those of a command to run as they are.
std::vector<std::string> with_event_lists_joined(const CLI::App& app, std::span<char*> given);

}  // namespace opstat::client
