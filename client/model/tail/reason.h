// Why some calls took longer than the median ones. docs/findings.md has the rules.
#pragma once

#include "client/model/view.h"

namespace opstat::client {

// A call is slow from this many times the median on.
inline constexpr double kSlowRatio = 1.2;

v1::Tail::Reason reason_for(const v1::Tail::Calls& slow, const v1::Tail::Calls& median,
                            const KnownEvents& known);

// Such as "page faults".
const char* words_for(v1::Tail::Reason reason);

Quantity quantity_of(const v1::Tail::Mean& mean);

// Null if the calls do not have the event.
const v1::Tail::Mean* find_mean(const v1::Tail::Calls& calls, std::optional<size_t> event);

}  // namespace opstat::client
