#include "client/render/table/report_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "client/model/numbers.h"
#include "client/render/table/code_table.h"
#include "client/render/table/notes.h"
#include "client/render/table/op_table.h"
#include "client/render/table/process_list.h"
#include "client/render/table/straggler_table.h"
#include "client/render/table/tail_table.h"

namespace opstat::client {
namespace {

constexpr size_t kLimitWithoutMarkers = 12;  // for each of two tables
constexpr size_t kLimitBesideOps =
    5;  // a compiler's hundred children must not push the ops off the screen

std::string window_of(const View& view) {
  const v1::Process& process = view.process;
  const v1::Summary& summary = view.summary;
  std::string window =
      "all calls in " + duration_text(static_cast<double>(summary.time_ns().total()));
  if (!has_times(process)) window = "all calls";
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

Page ops_section(const v1::Process& process, const Query& query, const Query& asked) {
  const View view(process, query.stage.value_or(v1::STAGE_STEADY), query);
  if (query.tail > 0) {
    return title(view, fmt::format("calls past p{:g}", query.tail)) + tail_table(process, asked) +
           process_notes(process) + findings_under(process, asked);
  }
  const Page heading = title(view, window_of(view));
  if (query.is_of_code()) return heading + code_table(view, query) + notes_under_code(view, asked);
  return heading + op_table(view, query) +
         (query.by == kByThread ? straggler_table(view, query) : Page()) + notes_under(view, asked);
}

// Its threads with their total, and its hot symbols.
Page unmarked_section(const v1::Process& process, Query query, size_t limit) {
  query.limit = limit;
  query.tree = false;
  query.by = kByThread;
  const View threads(process, v1::STAGE_ALL, query);
  const Page text = title(threads, window_of(threads)) + op_table(threads, query) + Page::gap();
  query.by = kBySymbol;
  return text + code_table(View(process, v1::STAGE_ALL, query), query) + process_notes(process);
}

}  // namespace

Page table_of(const v1::Report& report, const Query& query) {
  if (report.processes().empty()) return Page::note(kNoProcessText);
  Query limited = query;
  limited.limit = query.limit.value_or(kRowsInTable);
  if (!limited.by) limited.by = kByLayer;
  Page text;
  Processes without_ops;
  const bool any_marks = std::any_of(report.processes().begin(), report.processes().end(),
                                     [](const v1::Process& each) { return each.has_markers(); });
  for (const v1::Process& process : report.processes()) {
    // Beside a program with ops, the code of the script that started it is of no interest.
    const bool has_code = (process.code_size() > 0 && !any_marks) || query.details_without_markers;
    const bool alone = report.processes_size() == 1;
    if (process.mode() == v1::MODE_OFF ||
        !(process.has_markers() || has_code ||
          (alone && (query.is_of_code() || query.by == kByThread)))) {
      without_ops.push_back(&process);
      continue;
    }
    if (!text.empty()) text += Page::gap();
    text += process.has_markers() || query.is_of_code() || query.by == kByThread
                ? ops_section(process, limited, query)
                : unmarked_section(process, query, query.limit.value_or(kLimitWithoutMarkers));
  }
  if (without_ops.empty()) return text;

  const v1::Process& first = *without_ops.front();
  const Page totals = totals_table(
      without_ops, query.limit.value_or(text.empty() ? kRowsInTable : kLimitBesideOps));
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

}  // namespace opstat::client
