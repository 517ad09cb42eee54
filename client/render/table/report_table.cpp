#include "client/render/table/report_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "client/model/process_sum.h"
#include "client/model/refusal.h"
#include "client/render/table/code_table.h"
#include "client/render/table/headings.h"
#include "client/render/table/notes.h"
#include "client/render/table/op_table.h"
#include "client/render/table/process_list.h"
#include "client/render/table/process_tables.h"

namespace opstat::client {
namespace {

constexpr size_t kLimitWithoutMarkers = 12;  // for each of two tables
constexpr size_t kLimitBesideOps =
    5;  // a compiler's hundred children must not push the ops off the screen

constexpr const char* kNoOpsText =
    "No ops were marked. Under `opstat run`, adapters mark PyTorch, llama.cpp, ONNX Runtime, "
    "OpenVINO, CTranslate2, ExecuTorch, Arm NN, IREE's tools and LiteRT in Python. Other programs "
    "can mark their own, with "
    "opstat.op in Python or opstat_begin in C.";

std::string name_and_pid(const v1::Process& process) {
  return fmt::format("{} {}", process.command(), process.pid());
}

// Its threads with their total, and its hot symbols.
Page unmarked_section(const v1::Process& process, Query query) {
  query.limit = query.limit.value_or(kLimitWithoutMarkers);
  query.tree = false;
  query.by = kByThread;
  const View threads(process, v1::STAGE_ALL, query);
  const Page text = process_title(process, name_and_pid(process), v1::STAGE_ALL,
                                  window_of(process, threads.summary)) +
                    op_table(threads, query) + Page::gap();
  query.by = kBySymbol;
  const Page unasked = uncovered_code(process);
  if (!unasked.empty()) return text + unasked + process_notes(process) + Page::note(kNoOpsText);
  return text + code_table(View(process, v1::STAGE_ALL, query), query) + process_notes(process) +
         Page::note(query.explains ? kNoOpsText : "");
}

// The processes that one table stands for, if any.
Processes summed_processes(const v1::Report& report, const Query& query) {
  Processes all;
  for (const v1::Process& process : report.processes()) {
    if (process.has_markers() && process.calls() > 0) all.push_back(&process);
  }
  const bool needs_each = query.lists_inferences() || (query.sort && query.sort->time);
  return query.sums_processes && !needs_each && all.size() > 1 && can_be_summed(all) ? all
                                                                                     : Processes();
}

Page summed_section(const Processes& processes, const Query& query) {
  constexpr size_t kMostNamed = 4;
  std::vector<uint32_t> pids;
  for (const v1::Process* process : processes) pids.push_back(process->pid());
  const std::string who =
      pids.size() <= kMostNamed
          ? fmt::format("{} {}", processes[0]->command(), fmt::join(pids, "+"))
          : fmt::format("{}, sum of {} processes", processes[0]->command(), pids.size());
  Page page;
  const v1::Process& sum = page.keep(std::make_shared<const v1::Process>(sum_of(processes)));
  return page + process_tables(sum, who, query);
}

// Of the processes without markers that have their hot code listed, the one with the most CPU time.
const v1::Process* busiest_with_code(const v1::Report& report) {
  const auto busiest =
      std::ranges::max_element(report.processes(), {}, [](const v1::Process& process) {
        return process.code_size() > 0 ? process.coverage().cpu_ns() : 0;
      });
  return &*busiest;
}

}  // namespace

Page table_of(const v1::Report& report, const Query& query) {
  if (report.processes().empty()) return Page::note(kNoProcessText);
  const Processes summed = summed_processes(report, query);
  Page text = summed.empty() ? Page() : summed_section(summed, query);
  Processes without_ops;
  const bool any_marks = std::ranges::any_of(report.processes(), &v1::Process::has_markers);
  const v1::Process* busiest = busiest_with_code(report);
  for (const v1::Process& process : report.processes()) {
    if (std::ranges::count(summed, &process) > 0) continue;
    // Beside a program with ops, the code of the script that started it is of no interest.
    const bool has_code =
        query.details_without_markers ||
        (process.code_size() > 0 && !any_marks && (query.is_of_code() || &process == busiest));
    const bool is_by_parts = query.is_of_code() || query.by == kByThread;
    const bool has_ops = process.has_markers() && (summed.empty() || process.calls() > 0);
    if (process.mode() == v1::MODE_OFF ||
        !(has_ops || has_code || (report.processes_size() == 1 && is_by_parts))) {
      without_ops.push_back(&process);
      continue;
    }
    if (!text.empty()) text += Page::gap();
    text += process.has_markers() || is_by_parts
                ? process_tables(process, name_and_pid(process), query)
                : unmarked_section(process, query);
  }
  if (without_ops.empty()) return text;

  const v1::Process& first = *without_ops.front();
  const Page totals = totals_table(
      without_ops, query.limit.value_or(text.empty() ? kRowsInTable : kLimitBesideOps));
  if (!text.empty()) {
    text += Page::gap() + Page::title("Without ops:") + totals;
    const v1::Caveat* refusal = refusal_of(first);  // which the tables above have said
    for (const std::string& note : first.notes()) {
      if (!refusal || note != refusal->text()) text += Page::note(note);
    }
    return text;
  }
  if (first.mode() == v1::MODE_OFF) return totals + Page::note("Counting is off (--mode off).");
  return totals + process_notes(first) + Page::note(kNoOpsText);
}

}  // namespace opstat::client
