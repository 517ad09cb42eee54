// Which adapters the user has chosen, and what one says when it cannot work.
#pragma once

#include <unistd.h>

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

inline bool is_wanted(const char* adapter) {
  const char* chosen = secure_getenv("OPSTAT_ADAPTERS");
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
