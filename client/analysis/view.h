// Chooses, groups and orders the rows of a process's report, for any format.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "client/analysis/parallel.h"
#include "client/analysis/view_options.h"

namespace opstat::client {

// The indices of the available events that have a meaning of their own.
struct KnownEvents {
  explicit KnownEvents(const v1::Process& process, profile::EventMask among = ~0U);

  std::optional<size_t> find(const std::string& generic_name) const;

  std::map<std::string, size_t> by_name;
  std::optional<size_t> cpu_time;
  std::optional<size_t> misses;  // those that the table is about: of the farthest cache, if any
};

struct View {
  View(const v1::Process& of, v1::Stage stage, const ViewOptions& options);

  const v1::Process& process;
  const v1::Summary& summary;  // of the stage, or of all calls if there is no such stage
  KnownEvents known;
  Teams teams;
  bool of_code = false;    // its lines have no calls or times
  bool inclusive = false;  // whether lines are ranked with the ops nested in them
  std::vector<Line> lines;
  Line hidden;  // the sum of what the filter and the limit left out
  size_t hidden_lines = 0;
  Line all_ops;
  std::string sorted_by;  // a key of --sort, or an event's name
};

const v1::Summary* find_summary(const v1::Process& process, v1::Stage stage);
// The stage that --stage names; `otherwise` if it names none.
v1::Stage chosen_stage(const ViewOptions& options, v1::Stage otherwise);
std::string stage_name(v1::Stage stage);

// "METHOD_SAMPLED" becomes "sampled", and "KIND_NOT_NESTED" "not-nested".
std::string word_for(const std::string& enumerator);

// One part of a stage's balances, as a line.
using BalancePart = uint64_t (v1::Balance::*)() const;
Line balance_line(const View& view, std::string name, BalancePart part);

// Which events have samples in the code.
profile::EventMask located_events(const v1::Process& process, v1::Stage stage);

// Of all the report's processes, each name once.
std::vector<std::string> event_names(const v1::Report& report);
// Refuses a --sort that is none of those, nor a column.
Result<> check_sort(const ViewOptions& options, const v1::Report& report);

}  // namespace opstat::client
