#pragma once

#include <string_view>

#include "os/error.h"

namespace opstat::client {

// Prints the error on standard error, and returns `exit_code`.
int complain(const Error& error, int exit_code);

Result<> write_all(int fd, std::string_view text);

// On standard output. Returns the exit code.
int print_out(std::string_view text);

}  // namespace opstat::client
