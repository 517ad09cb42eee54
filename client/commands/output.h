#pragma once

#include <string_view>

#include <vector>

#include "os/error.h"

namespace opstat::client {

// Prints the error on standard error, and returns `exit_code`.
int complain(const Error& error, int exit_code);

Result<> write_all(int fd, std::string_view text);

// On standard output. Returns the exit code.
int print_out(std::string_view text);

// On standard error, where they do not spoil a format.
void print_notes(const std::vector<std::string>& notes);

}  // namespace opstat::client
