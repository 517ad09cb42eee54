// A report for people: a table of ops for each process that marks, and the totals of the others.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "client/formats/code_table.h"
#include "client/formats/count_cell.h"
#include "client/formats/numbers.h"
#include "client/formats/op_table.h"
#include "client/formats/printer.h"
#include "client/formats/straggler_table.h"
#include "client/formats/table_notes.h"
#include "client/formats/tail_table.h"

namespace opstat::client {
namespace {

using Kind = Column::Kind;
using Processes = std::vector<const v1::Process*>;

constexpr size_t kLimitWithoutMarkers = 12;  // for each of two tables
constexpr size_t kLimitBesideOps =
    5;  // a compiler's hundred children must not push the ops off the screen

std::string mode_name(const v1::Process& process) {
  return word_for(v1::Mode_Name(process.mode()));
}

std::string window_of(const View& view) {
  const v1::Process& process = view.process;
  const v1::Summary& summary = view.summary;
  std::string window =
      "all calls in " + duration_text(static_cast<double>(summary.time_ns().total()));
  if (process.mode() == v1::MODE_SIMULATED) window = "all calls";
  if (!process.has_markers())
    window = "no markers, " + duration_text(static_cast<double>(summary.time_ns().total()));
  if (summary.stage() == v1::STAGE_LOAD) window = "before the first inference";
  if (summary.stage() == v1::STAGE_FIRST) {
    window = summary.iterations() > 1
                 ? fmt::format("per first inference, mean of {}", summary.iterations())
                 : "the first inference";
  }
  if (summary.stage() == v1::STAGE_STEADY)
    window = fmt::format("per inference, mean of {}", summary.iterations());
  return window;
}

Page title(const View& view, const std::string& window) {
  const v1::Process& process = view.process;
  std::set<uint32_t> threads;
  for (const v1::Row& row : process.rows()) {
    if (row.stage() == view.summary.stage() && row.tid() != 0) threads.insert(row.tid());
  }
  return Page::title(fmt::format(
      "{} {}   {}{}{}   {}{}   {}", process.command(), process.pid(),
      fmt::join(process.runtimes(), ", "), process.runtimes().empty() ? "" : "   ",
      plural(threads.empty() ? process.thread_count() : threads.size(), "thread"),
      mode_name(process), process.scope() == v1::SCOPE_THREAD ? ", thread scope" : "", window));
}

template <typename Cell>
Column column_of(const Processes& processes, std::string heading, Kind kind, Cell cell) {
  Column column{std::move(heading), kind, {}};
  for (const v1::Process* process : processes) column.cells.push_back(cell(*process));
  return column;
}

std::string total_text(const v1::Process& process, const std::string& event_name) {
  for (const v1::Balance& balance : process.summaries(0).balances()) {
    const v1::Event& event = process.events(static_cast<int>(balance.event()));
    const auto total = static_cast<double>(balance.total());
    if (event.name() == event_name)
      return (balance.method() == v1::METHOD_SCALED ? "~" : "") +
             (counts_time(event) ? duration_text(total) : count_text(total));
  }
  return "";
}

std::string wall_text(const v1::Process& process) {
  return duration_text(static_cast<double>(process.summaries(0).time_ns().total()));
}

Page totals_table(Processes processes, size_t limit) {
  const size_t left_out = limit && processes.size() > limit ? processes.size() - limit : 0;
  processes.resize(processes.size() - left_out);
  std::vector<Column> columns{
      column_of(processes, "PROCESS", Kind::kText,
                [](const v1::Process& process) {
                  return fmt::format("{} {}", process.command(), process.pid());
                }),
      column_of(processes, "THREADS", Kind::kNumber,
                [](const v1::Process& process) { return std::to_string(process.thread_count()); }),
      column_of(processes, "WALL", Kind::kNumber, wall_text)};
  std::set<std::string> shown;
  for (const v1::Process* each : processes) {
    for (const v1::Event& event : each->events()) {
      if (!shown.insert(event.name()).second) continue;
      columns.push_back(
          column_of(processes, heading_of(event), Kind::kNumber,
                    [&](const v1::Process& process) { return total_text(process, event.name()); }));
    }
  }
  const std::string more = fmt::format("({} more; --limit 0 shows all)", left_out);
  return Page::table(std::move(columns)) + Page::note(left_out ? more : "");
}

Page ops_section(const v1::Process& process, const ViewOptions& options, const ViewOptions& asked) {
  const View view(process, chosen_stage(options, v1::STAGE_STEADY), options);
  if (options.tail > 0) {
    return title(view, fmt::format("calls past p{:g}", options.tail)) + tail_table(process, asked) +
           process_notes(process) + findings_under(process, asked);
  }
  const Page heading = title(view, window_of(view));
  if (options.by_code()) return heading + code_table(view, options) + notes_under_code(view, asked);
  return heading + op_table(view, options) +
         (options.by == "thread" ? straggler_table(view, options) : Page()) +
         notes_under(view, asked);
}

// Its threads with their total, and its hot symbols.
Page unmarked_section(const v1::Process& process, ViewOptions options, size_t limit) {
  options.limit = limit;
  options.tree = false;
  options.by = "thread";
  const View threads(process, v1::STAGE_ALL, options);
  const Page text = title(threads, window_of(threads)) + op_table(threads, options) + Page::gap();
  options.by = "symbol";
  return text + code_table(View(process, v1::STAGE_ALL, options), options) + process_notes(process);
}

constexpr const char* kNobody =
    "No process is being counted. Start one that has markers, or use `opstat run -- COMMAND`.";

}  // namespace

Page table_of(const v1::Report& report, const ViewOptions& options) {
  if (report.processes().empty()) return Page::note(kNobody);
  ViewOptions limited = options;
  limited.limit = options.limit.value_or(kRowsInTable);
  if (limited.by.empty()) limited.by = "layer";
  Page text;
  Processes without_ops;
  const bool any_marks = std::any_of(report.processes().begin(), report.processes().end(),
                                     [](const v1::Process& each) { return each.has_markers(); });
  for (const v1::Process& process : report.processes()) {
    // Beside a program with ops, the code of the script that started it is of no interest.
    const bool has_code =
        (process.code_size() > 0 && !any_marks) || options.details_without_markers;
    const bool alone = report.processes_size() == 1;
    if (process.mode() == v1::MODE_OFF ||
        !(process.has_markers() || has_code ||
          (alone && (options.by_code() || options.by == "thread")))) {
      without_ops.push_back(&process);
      continue;
    }
    if (!text.empty()) text += Page::gap();
    text += process.has_markers() || options.by_code() || options.by == "thread"
                ? ops_section(process, limited, options)
                : unmarked_section(process, options, options.limit.value_or(kLimitWithoutMarkers));
  }
  if (without_ops.empty()) return text;

  const v1::Process& first = *without_ops.front();
  const Page totals = totals_table(
      without_ops, options.limit.value_or(text.empty() ? kRowsInTable : kLimitBesideOps));
  if (!text.empty()) {
    text += Page::gap() + Page::title("Without ops:") + totals;
    for (const std::string& note : first.notes()) text += Page::note(note);
    return text;
  }
  if (first.mode() == v1::MODE_OFF) return totals + Page::note("Counting is off (--mode off).");
  return totals + process_notes(first) +
         Page::note(
             "No markers came. For counts per op, include <opstat/opstat.h> and put each op "
             "between opstat_begin and opstat_end. PyTorch, llama.cpp, ONNX Runtime, OpenVINO, "
             "Arm NN, IREE's tools and LiteRT in Python need no change under `opstat run`.");
}

Page process_list_of(const v1::Report& report) {
  if (report.processes().empty()) return Page::note(kNobody);
  Processes all;
  for (const v1::Process& process : report.processes()) all.push_back(&process);
  using Process = const v1::Process&;
  std::vector<Column> columns{
      column_of(all, "PID", Kind::kText, [](Process p) { return std::to_string(p.pid()); }),
      column_of(all, "USER", Kind::kText, [](Process p) { return p.user(); }),
      column_of(all, "COMMAND", Kind::kText, [](Process p) { return p.command(); }),
      column_of(all, "STATE", Kind::kText,
                [](Process p) { return p.running() ? "running" : "ended"; }),
      column_of(all, "MODE", Kind::kText, mode_name),
      column_of(all, "THREADS", Kind::kNumber,
                [](Process p) { return std::to_string(p.thread_count()); }),
      column_of(all, "WALL", Kind::kNumber, wall_text),
      column_of(all, "CPU", Kind::kNumber, [](Process p) { return total_text(p, "task-clock"); }),
      column_of(all, "CALLS", Kind::kNumber, [](Process p) { return std::to_string(p.calls()); }),
      column_of(all, "LOST", Kind::kNumber,
                [](Process p) { return std::to_string(p.lost_calls()); }),
  };
  // Its last part names the unit or the container.
  if (std::any_of(all.begin(), all.end(),
                  [](const v1::Process* p) { return p->cgroup().size() > 1; })) {
    columns.push_back(column_of(all, "CGROUP", Kind::kText, [](Process p) {
      return p.cgroup().substr(p.cgroup().rfind('/') + 1);
    }));
  }
  return Page::table(std::move(columns));
}

}  // namespace opstat::client
