#pragma once

#include "client/render/table/page.h"
#include "opstat/v1/report.pb.h"

namespace opstat::client {

Page roofs_tables(const v1::Roofs& roofs);

}  // namespace opstat::client
