#pragma once

#include "profile/call.h"

namespace opstat::v1 {
class Record_Block;
}

namespace opstat::profile {

// Gives a block's items to the sink. It stops and returns false at one that is malformed, or that
// refers to something that `names` lacks.
bool decode(const v1::Record_Block& block, const Names& names, CallSink& sink);

}  // namespace opstat::profile
