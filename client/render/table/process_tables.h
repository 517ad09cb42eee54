#pragma once

#include "client/model/query.h"
#include "client/render/table/page.h"

namespace opstat::client {

// All that a report shows of a process with ops: a table for each phase, the time outside
// inferences, and the notes. Unless the query says otherwise, they are folded to fit one screen.
// `who` is the command and its pid.
Page process_tables(const v1::Process& process, const std::string& who, const Query& query);

// The hot symbols that a report has because its ops cover little, if it has any.
Page uncovered_code(const v1::Process& process);

}  // namespace opstat::client
