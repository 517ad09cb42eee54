// Checks of opstat's own invariants, which the sanitized builds make. They are never for what a
// program or a viewer has sent: that gets an Error.
#pragma once

#include <cstdio>
#include <cstdlib>

namespace opstat::os {

#ifdef OPSTAT_DEBUG_CHECKS
inline constexpr bool kDebugChecks = true;
#else
inline constexpr bool kDebugChecks = false;
#endif

[[noreturn]] inline void fail_check(const char* file, int line, const char* condition) {
  static_cast<void>(std::fprintf(stderr, "%s:%d: this must hold: %s\n", file, line, condition));
  std::abort();
}

}  // namespace opstat::os

#define OPSTAT_CHECK(condition)             \
  (!opstat::os::kDebugChecks || (condition) \
       ? void()                             \
       : opstat::os::fail_check(__FILE__, __LINE__, #condition))
