#include "daemon/loop/log.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include "os/text.h"

namespace opstat::daemon::log {
namespace {

// The journal adds the time and the name itself, and takes each line's priority from its start.
bool to_journal = false;

void write(spdlog::level::level_enum level, int priority, const std::string& message) {
  for (const std::string_view line : os::split(message, '\n'))
    spdlog::log(level, (to_journal ? fmt::format("<{}>", priority) : "").append(line));
}

}  // namespace

void start() {
  struct stat error {};
  const char* journal = secure_getenv("JOURNAL_STREAM");
  to_journal = journal && fstat(STDERR_FILENO, &error) == 0 &&
               journal == fmt::format("{}:{}", error.st_dev, error.st_ino);
  spdlog::set_default_logger(spdlog::stderr_logger_mt("opstatd"));
  spdlog::set_pattern(to_journal ? "%v" : "%H:%M:%S.%e opstatd %l: %v");
}

void set_level(const std::string& level) { spdlog::set_level(spdlog::level::from_str(level)); }

void debug(const std::string& message) { write(spdlog::level::debug, LOG_DEBUG, message); }
void info(const std::string& message) { write(spdlog::level::info, LOG_INFO, message); }
void warn(const std::string& message) { write(spdlog::level::warn, LOG_WARNING, message); }
void error(const std::string& message) { write(spdlog::level::err, LOG_ERR, message); }

}  // namespace opstat::daemon::log
