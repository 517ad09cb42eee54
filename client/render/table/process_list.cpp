#include "client/render/table/process_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "client/model/numbers.h"
#include "client/model/quantity_text.h"
#include "client/model/view.h"
#include "client/render/table/count_cell.h"
#include "client/render/table/legends.h"
#include "client/render/table/short_names.h"
#include "os/text.h"

namespace opstat::client {
namespace {

using Kind = Column::Kind;

template <typename Cell>
Column column_of(const Processes& processes, std::string heading, Kind kind, Cell cell) {
  Column column{std::move(heading), kind, {}};
  for (const v1::Process* process : processes) column.cells.push_back(cell(*process));
  return column;
}

std::string total_text(const v1::Process& process, const std::string& event_name) {
  for (const v1::Balance& balance : process.summaries(0).balances()) {
    const v1::Event& event = process.events(static_cast<int>(balance.event()));
    if (event.name() == event_name)
      return marked_text(balance_sum(balance, &v1::Balance::total).quantity(),
                         counts_time(event) ? duration_text : count_text);
  }
  return "";
}

std::string wall_text(const v1::Process& process) {
  return duration_text(static_cast<double>(process.summaries(0).time_ns().total()));
}

Page list_table(const Processes& all) {
  using Process = const v1::Process&;
  std::vector<Column> columns{
      column_of(all, "PID", Kind::kText, [](Process p) { return std::to_string(p.pid()); }),
      column_of(all, "USER", Kind::kText, [](Process p) { return p.user(); }),
      column_of(all, "COMMAND", Kind::kText, command_text),
      column_of(all, "STATE", Kind::kNumber,
                [](Process p) { return p.running() ? "running" : "ended"; }),
      column_of(all, "MODE", Kind::kNumber, mode_name),
      column_of(all, "THREADS", Kind::kExtra,
                [](Process p) { return std::to_string(p.thread_count()); }),
      column_of(all, "WALL", Kind::kExtra, wall_text),
      column_of(all, "CPU", Kind::kNumber, [](Process p) { return total_text(p, "task-clock"); }),
      column_of(all, "CALLS", Kind::kNumber, [](Process p) { return std::to_string(p.calls()); }),
      column_of(all, "LOST", Kind::kNumber,
                [](Process p) { return std::to_string(p.lost_calls()); }),
  };
  // Its last part names the unit or the container.
  if (std::any_of(all.begin(), all.end(),
                  [](const v1::Process* p) { return !p->has_pod() && p->cgroup().size() > 1; })) {
    Column& cgroups = columns.emplace_back(column_of(all, "CGROUP", Kind::kText, [](Process p) {
      return os::printable(p.cgroup().substr(p.cgroup().rfind('/') + 1));
    }));
    cgroups.cells = shortened_apart(cgroups.cells, 32);
  }
  return Page::table(std::move(columns));
}

}  // namespace

std::string mode_name(const v1::Process& process) {
  return word_for(v1::Mode_Name(process.mode()));
}

std::string pod_text(const v1::Process& process) {
  if (!process.has_pod()) return "";
  const v1::Pod& pod = process.pod();
  return fmt::format("pod {}/{}, container {}", pod.name_space(), pod.name(), pod.container());
}

std::string command_text(const v1::Process& process) {
  std::string text;
  for (const std::string& word : process.arguments()) {
    // Folders take room, and seldom tell two processes apart.
    const size_t folders =
        word.starts_with('/') && word.find(' ') == std::string::npos ? word.rfind('/') + 1 : 0;
    text.append(text.empty() ? "" : " ")
        .append(folders < word.size() ? word.substr(folders) : word);
  }
  return text.empty() ? process.command() : text;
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
  const Page legends = mark_legends(columns);
  return Page::table(std::move(columns)) + legends + Page::note(left_out ? more : "");
}

// A pod's name is too long for a column, and of no use when shortened.
Page process_list_of(const v1::Report& report) {
  if (report.processes().empty()) return Page::note(kNoProcessText);
  std::map<std::string, Processes> by_pod;
  for (const v1::Process& process : report.processes())
    by_pod[pod_text(process)].push_back(&process);
  Page page;
  for (const auto& [pod, processes] : by_pod) {
    if (!page.empty()) page += Page::gap();
    if (!pod.empty()) page += Page::title(pod);
    page += list_table(processes);
  }
  return page;
}

}  // namespace opstat::client
