// Remedies for the usual slips in the command line of a run.
#pragma once

#include <string>
#include <vector>

#include "client/launch/run_options.h"
#include "client/model/format.h"

namespace opstat::client {

// For a program that could not be run. It is empty if no slip is likely.
std::vector<std::string> hints_for_program(const std::string& program);

// For a file whose name promises a format that the file does not get.
std::vector<std::string> hints_for_files(const RunOptions& options, Format format);

}  // namespace opstat::client
