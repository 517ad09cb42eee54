// What stands under a table: what it leaves out, and how far its numbers can be trusted.
#pragma once

#include "client/model/view.h"
#include "client/render/table/page.h"

namespace opstat::client {

Page notes_under(const View& view, const Query& query);
Page notes_under_code(const View& view, const Query& query);
Page findings_under(const v1::Process& process, const Query& query);

// What the rows are sorted by, such as "CPU time".
std::string order_in_words(const View& view);

// Which events are unavailable and why, and the daemon's own notes.
Page process_notes(const v1::Process& process);

}  // namespace opstat::client
