// Turns a window's sums into the report that viewers get.
#pragma once

#include <functional>

#include "profile/aggregate/aggregator.h"

namespace opstat::v1 {
class Code;
class Op;
class Process;
class Row;
class RowChoice;
enum Stage : int;
}  // namespace opstat::v1

namespace opstat::profile {

// Which rows a viewer has use for. Those by op it always gets.
struct RowChoice {
  BreakdownMask breakdowns = kEveryBreakdown;
  std::optional<v1::Stage> stage;  // only this one, or that of all calls if there is no such stage
  bool distributions = true;
  bool parts = false;
  bool code_if_uncovered = false;  // and otherwise no code, unless the next is set
  bool code_of_stages = false;
};

RowChoice row_choice_of(const v1::RowChoice& asked);

struct ReportContext {
  uint64_t end_ns = 0;
  EventMask available = 0;
  EventMask hidden = 0;  // those that the report does not list at all
  // What the counters saw beyond the window's calls and remainders, if they were read at its ends.
  bool balanced = true;
  Counts outside_ops;
  Counts unattributed;
  // Events of which the samples fell far short of the counters.
  EventMask badly_sampled = 0;
  EventMask multiplexed = 0;  // on threads without markers
  Counts throttled;           // a guess of what the counters missed, and so no total has
  Sampling sampling;
  bool simulated = false;
  // Without it, the report has no rows by code.
  std::function<void(CodeId, v1::Code&)> describe_code;
  bool brief = false;  // no ops, rows or misuses
  // In a brief report, it gets each op's row over all stages. The rows' ops are then listed.
  std::function<void(const v1::Row&, const Histogram& wall_ns)> take_op;
  RowChoice rows;
};

void describe_op(const Op& op, v1::Op& out);

// Fills in the summaries, ops, rows, and the numbers of calls. Of the threads, it keeps those that
// have rows or lack something.
//
// `on_rows` is called when only ops, rows of both kinds, code and threads are still to come, and
// again after each few rows. It may take the ops and rows away.
void describe(
    const Snapshot& snapshot, const ReportContext& context, v1::Process& out,
    const std::function<void()>& on_rows = [] {});

}  // namespace opstat::profile
