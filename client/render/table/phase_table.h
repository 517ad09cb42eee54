#pragma once

#include "client/model/query.h"
#include "client/render/table/page.h"

namespace opstat::client {

// One row for each phase of the inferences, with the means of its own inferences. It is empty if
// they have no phases in that stage.
Page phase_table(const v1::Process& process, v1::Stage stage);

}  // namespace opstat::client
