#include "client/render/top/help.h"

#include "client/render/top/fields.h"
#include "os/text.h"

namespace opstat::client::top {
namespace {

using Hints = std::vector<std::pair<std::string, std::string>>;

std::string grouping_names() {
  std::string names;
  for (const Breakdown& by : breakdowns()) {
    if (by.is_of_ops_or_groups()) names.append(names.empty() ? "" : ", ").append(by.name);
  }
  return names;
}

// The last are the first to be left out.
Hints hints_for(const State& state) {
  const std::pair pause("p", state.paused ? "Resume" : "Pause");
  const std::pair record("r", state.recording.empty() ? "Record" : "Stop");
  if (state.typing_filter) return {{"Enter", "Done"}, {"Esc", "Clear"}};
  if (state.pane != State::Pane::kOps)
    return {{"?", "Help"}, {"q", "Quit"}, {"Esc", "Back"}, {"↑↓", "Scroll"}, pause, record};
  return {{"?", "Help"}, {"q", "Quit"},   {"Enter", "Open"},
          {"s", "Sort"}, {"/", "Filter"}, {"g", "Group"},
          pause,         record,          {"Tab", "Process"},
          {"t", "Tree"}, {"c", "Code"},   {"n", "Notes"},
          {"P", "Phase"}};
}

}  // namespace

ScreenRow key_bar(const State& state, size_t width) {
  ScreenRow row;
  size_t used = 0;
  if (state.typing_filter) {
    const std::string typed =
        os::shorten(os::printable(state.query.filter), std::max<size_t>(width / 2, 8));
    row.spans = {{"Filter: ", Style::kAccent}, {typed}, {" ", Style::kSelected}, {"  "}};
  }
  for (const auto& [key, action] : hints_for(state)) {
    used += os::display_width(key) + action.size() + 3;
    if (used > width + 2) break;
    row.spans.push_back({key + " ", Style::kAccent});
    row.spans.push_back({action + "  "});
  }
  return row;
}

ScreenRows help_rows(size_t width) {
  const Hints lines{{"↑ ↓ j k", "Move; also PgUp, PgDn, Home and End"},
                    {"Tab", "The next process; Shift-Tab goes back"},
                    {"Enter", "Open an op: its shapes, threads and hot symbols. Esc closes it"},
                    {"s ← → F6", "Sort by another column"},
                    {"/ F4", "Filter by name or type, with text or a glob. Esc clears it"},
                    {"g G", "Group by " + grouping_names()},
                    {"P", "Show only the next phase, such as prefill or decode, or all again"},
                    {"t F5", "Show the ops as a tree"},
                    {"c", "The hot code of the whole process"},
                    {"n", "Notes: what is not counted, and why"},
                    {"p Space", "Pause the screen; counting goes on"},
                    {"r", "Record the process into this folder, until the next r"},
                    {"q F10", "Quit"},
                    {"", ""},
                    {"CPU ms/s", "CPU time in each second: 1000 is one CPU, as is a CPU% of 100"},
                    {"PAR", "Work, without waiting, as a share of what its threads could do"},
                    {"SHARE", "Of the event sorted by, or else of cache misses or CPU time"},
                    {"TREND", "The same in the last 12 intervals; half height is the row's mean"},
                    {"~310k±12%", "Sampled, scaled or estimated, with its 95% interval"},
                    {"<52 >310k", "May be nothing; a part was not counted"},
                    {"n/a ? ±?", "Not counted; cannot be known; its interval is not known"}};
  constexpr size_t kMeaningColumn = 11;
  ScreenRows rows;
  for (const auto& [keys, meaning] : lines) {
    ScreenRows wrapped = rows_of(hanging("", meaning, kMeaningColumn, width));
    std::vector<Span>& first = wrapped.front().spans;
    first[0].text.erase(0, kMeaningColumn);
    first.insert(first.begin(),
                 {fit_cell(keys, kMeaningColumn, Column::Kind::kText), Style::kAccent});
    append(rows, wrapped);
  }
  return rows;
}

}  // namespace opstat::client::top
