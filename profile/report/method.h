// Where two figures are combined, the result is as weak as the weaker of them. Each kind of quality
// has its ranking written out, so the order of an enum's values means nothing.
#pragma once

#include <algorithm>
#include <initializer_list>

#include "opstat/v1/report.pb.h"

namespace opstat::profile {

// A value that the ranking lacks, as one from a newer daemon, is the weakest of all.
template <typename Quality>
Quality weaker_by(std::initializer_list<Quality> strongest_first, Quality a, Quality b) {
  return std::ranges::find(strongest_first, a) < std::ranges::find(strongest_first, b) ? b : a;
}

inline v1::Method weaker(v1::Method a, v1::Method b) {
  return weaker_by({v1::METHOD_UNSPECIFIED, v1::METHOD_EXACT, v1::METHOD_SAMPLED, v1::METHOD_SCALED,
                    v1::METHOD_SIMULATED, v1::METHOD_ESTIMATED},
                   a, b);
}

}  // namespace opstat::profile
