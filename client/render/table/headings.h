// The lines above tables, whose fields are three spaces apart.
#pragma once

#include "client/model/view.h"
#include "client/render/table/page.h"

namespace opstat::client {

// `who` is the command and its pid, and `window` may be empty.
Page process_title(const v1::Process& process, const std::string& who, v1::Stage stage,
                   const std::string& window);
// What the figures of a stage's table cover, such as "per inference, mean of 9".
std::string window_of(const v1::Process& process, const v1::Summary& summary);

std::string phase_name(const v1::Summary& part);
// With its share of `all_ns`, unless that is 0.
Page phase_heading(const v1::Process& process, const v1::Summary& part, uint64_t all_ns);
// If no table follows, `ops` may sum that up.
Page outside_heading(const v1::Process& process, const v1::Summary& part,
                     const std::string& ops = "");

// A stage's or part's balance of CPU time, or null.
const v1::Balance* cpu_balance(const v1::Process& process, const v1::Summary& summary);
// In whole percent, and neither 0% nor 100% unless it is that.
std::string share_text(uint64_t part, uint64_t whole);

}  // namespace opstat::client
