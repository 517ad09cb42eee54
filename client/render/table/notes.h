// What stands under a table: what it leaves out, and how far its numbers can be trusted.
#pragma once

#include "client/model/view.h"
#include "client/render/table/page.h"

namespace opstat::client {

// The stages that are in no table, each with its wall time.
using LeftOut = std::vector<std::pair<const char*, uint64_t>>;

Page notes_under(const View& view, const Query& query, const LeftOut& left_out = {});
Page notes_under_code(const View& view, const Query& query, const LeftOut& left_out);
// For `explain`, which shows no counts.
Page notes_under_limits(const View& view, const Query& query);
Page findings_under(const v1::Process& process, const Query& query);

// What the rows are sorted by, such as "CPU time".
std::string order_in_words(const View& view);

// The daemon's own notes, and what the events mean or why they are unavailable.
Page process_notes(const v1::Process& process, bool with_events = true);

}  // namespace opstat::client
