// The daemon's log, on standard error. It keeps spdlog's headers to one source file.
#pragma once

#include <string>

namespace opstat::daemon::log {

void start();
// One of debug, info, warn and error.
void set_level(const std::string& level);

void debug(const std::string& message);
void info(const std::string& message);
void warn(const std::string& message);
void error(const std::string& message);

}  // namespace opstat::daemon::log
