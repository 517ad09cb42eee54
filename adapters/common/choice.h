// Which adapters the user has chosen, and what one says when it cannot work.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "adapters/common/text.h"

#define OPSTAT_EXPORT extern "C" __attribute__((visibility("default")))

namespace opstat::adapters {

// By --adapter, and not only by default.
inline bool is_named(const char* adapter) {
  const char* chosen = secure_getenv("OPSTAT_ADAPTERS");
  return chosen && std::strstr(chosen, adapter);
}

// Unlike LD_PRELOAD, that file still holds for a program that has lost its variables, as under su.
inline bool is_preloaded_into_all() {
  std::array<char, 4096> list{};
  const int saved = errno;
  if (const int fd = open("/etc/ld.so.preload", O_RDONLY | O_CLOEXEC); fd >= 0) {
    [[maybe_unused]] const auto bytes = read(fd, list.data(), list.size() - 1);
    close(fd);
  }
  errno = saved;
  return std::strstr(list.data(), "libopstat-adapters.so");
}

inline bool is_wanted(const char* adapter) {
  const char* chosen = secure_getenv("OPSTAT_ADAPTERS");
  if (!chosen && is_preloaded_into_all()) return false;  // it has lost its budget too
  return !chosen || !*chosen || is_named("auto") || is_named(adapter);
}

// On standard error, because a program that never marks has no report to put a note under.
template <typename... Parts>
void complain(const Parts&... parts) {
  const Text<> line("opstat: ", parts..., "\n");
  [[maybe_unused]] const auto written =
      write(STDERR_FILENO, line.c_str(), std::strlen(line.c_str()));
}

}  // namespace opstat::adapters
