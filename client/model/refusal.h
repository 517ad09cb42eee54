#pragma once

#include <string_view>

#include "opstat/v1/report.pb.h"

namespace opstat::client {

// The caveat of a process for which Linux has refused perf_event_open, or null.
inline const v1::Caveat* refusal_of(const v1::Process& process) {
  for (const v1::Caveat& caveat : process.caveats()) {
    if (caveat.kind() == "no-perf-events" && caveat.arguments_size() == 2) return &caveat;
  }
  return nullptr;
}

// Its cause and remedy. It is empty if there was no refusal.
inline std::string_view why_refused(const v1::Process& process) {
  const v1::Caveat* refusal = refusal_of(process);
  return refusal ? refusal->arguments(1) : std::string_view();
}

}  // namespace opstat::client
