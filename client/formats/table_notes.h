// What stands under a table: what it leaves out, and how far its numbers can be trusted.
#pragma once

#include "client/analysis/view.h"

namespace opstat::client {

std::string notes_under(const View& view, const ViewOptions& options);
std::string notes_under_code(const View& view, const ViewOptions& options);

// Which events are unavailable and why, and the daemon's own notes.
std::string process_notes(const v1::Process& process);

}  // namespace opstat::client
