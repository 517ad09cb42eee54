// The calls of a flat list, as TFLite has them.
#pragma once

#include "client/model/trace.h"

namespace opstat::client {

// Of these calls, those that are not a kernel's inner part or a layer's own kernel. Each has as its
// `self` figures its own and those of such calls in it, so that they add up to those of all.
std::vector<TracedCall> nodes_among(const Trace& trace, const std::vector<size_t>& calls);

}  // namespace opstat::client
