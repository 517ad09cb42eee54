// A report for people: a table of ops for each process that marks, and the totals of the others.
#pragma once

#include "client/model/query.h"
#include "client/render/table/page.h"
#include "opstat/v1/report.pb.h"

namespace opstat::client {

Page table_of(const v1::Report& report, const Query& query);

}  // namespace opstat::client
