// How well something was counted.
#pragma once

#include "profile/report/method.h"

namespace opstat::client {

using profile::weaker;
using profile::weaker_by;

inline bool is_exact(v1::Method method) {
  return method == v1::METHOD_EXACT || method == v1::METHOD_UNSPECIFIED;
}
inline bool is_estimate(v1::Method method) {
  return !is_exact(method) && method != v1::METHOD_SIMULATED;
}

// Callgrind slows a program down unevenly, so the times of a simulated process mean nothing.
inline bool has_times(const v1::Process& process) { return process.mode() != v1::MODE_SIMULATED; }

}  // namespace opstat::client
