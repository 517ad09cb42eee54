// The sentences that stand under the tables of `opstat explain`.
#pragma once

#include "client/model/explain/explanation.h"
#include "client/render/table/page.h"

namespace opstat::client {

// Empty for a phase that has no ceiling.
Page ceiling_of(const ExplainedPhase& phase);
// What to try, or else the verdict.
Page advice_of(const Explanation& explanation);
Page limit_legends();
// What the limits rest on, where that is not plain.
Page doubts_about_limits(const View& whole, const v1::Report& report);

}  // namespace opstat::client
