#include "daemon/log.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

namespace opstat::daemon::log {

void start(const std::string& level) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("opstatd"));
  spdlog::set_level(spdlog::level::from_str(level));
  // The journal adds the time and the name itself.
  spdlog::set_pattern(secure_getenv("JOURNAL_STREAM") ? "%l: %v" : "%H:%M:%S.%e opstatd %l: %v");
}

void debug(const std::string& message) { spdlog::debug(message); }
void info(const std::string& message) { spdlog::info(message); }
void warn(const std::string& message) { spdlog::warn(message); }
void error(const std::string& message) { spdlog::error(message); }

}  // namespace opstat::daemon::log
