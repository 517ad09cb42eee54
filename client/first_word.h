// What new users type in place of one of opstat's commands: `opstat help run`, `opstat rnu` or
// `opstat python infer.py`. CLI11 would only list those words as unexpected, in reverse.
#pragma once

#include <CLI/CLI.hpp>

#include "os/error.h"

namespace opstat::client {

// Takes the program's name and its arguments. It turns `help` and `version` into their options, and
// refuses what is no command with the likeliest remedy.
Result<std::vector<std::string>> with_first_word_known(const CLI::App& app,
                                                       std::vector<std::string> words);

}  // namespace opstat::client
