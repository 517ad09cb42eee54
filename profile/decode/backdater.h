// Puts what a thread reports afterwards back at the time when it happened.
#pragma once

#include <opstat/abi.h>

#include "profile/attribute/timeline.h"

namespace opstat::profile {

class Backdater {
 public:
  // Takes a decoded marker, and the time of the one before it. What is left in `input` is for the
  // thread's own stream.
  void take(opstat_marker marker, uint64_t before, Input& input, Timeline& timeline);

  static void take_span(const Input& marker, uint64_t age_ns, uint64_t ns, Timeline& timeline);

 private:
  std::optional<uint64_t> inference_since_;
};

}  // namespace opstat::profile
