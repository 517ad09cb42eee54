// A report has the sums of each phase, and of the time outside inferences, as `parts` beside its
// stages. These functions make a process of its own from some parts, so that every view, format and
// comparison can show a phase as it shows a whole process.
#pragma once

#include "client/model/query.h"
#include "os/error.h"

namespace opstat::client {

// A process whose only rows are those of one part, as the part's stage.
v1::Process part_of(const v1::Process& process, const v1::Summary& part);
// Null if there is none. A part with no phase is the time outside inferences, or hot code.
const v1::Summary* find_part(const v1::Process& process, v1::Stage stage,
                             std::optional<std::string_view> phase = {});

// For each phase its part in that stage, the longest first. A phase that has no steady inference
// has its first ones in their place.
std::vector<const v1::Summary*> phases_in(const v1::Process& process, v1::Stage stage);

// If a program has ended after a single inference, its table is of that inference: the ops of a
// load, such as those that fill in weights, would hide it. Not if later ops did much of the work.
Query with_only_inference(const v1::Process& process, Query query);

// Whether the user means that phase, in any letter case.
bool is_phase(std::string_view phase, std::string_view given);
// The process with only that phase in each stage, unless it lacks the phase.
std::optional<v1::Process> only_phase(const v1::Process& process, std::string_view phase);
// The same for the processes that have it. The error says which phases there are.
Result<v1::Report> only_phase(const v1::Report& report, std::string_view phase);

// Of the time that its inferences take. Nothing if the tokens are not known.
std::optional<double> tokens_per_second(const v1::Summary& summary);

}  // namespace opstat::client
