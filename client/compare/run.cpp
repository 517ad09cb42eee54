#include "client/compare/run.h"

#include "client/analysis/view.h"

namespace opstat::client {
namespace {

void add(Amounts& amounts, const std::string& metric, std::optional<uint64_t> amount) {
  std::optional<double>& value = amounts.values.try_emplace(metric, 0).first->second;
  value = value && amount ? std::optional(*value + static_cast<double>(*amount)) : std::nullopt;
}

void add_line(const v1::Process& process, const Line& line, Measures& measures, Amounts& amounts) {
  amounts.calls += static_cast<double>(line.calls);
  add(amounts, kWall, line.self_ns);
  for (size_t index = 0; const v1::Event& event : process.events()) {
    const std::optional<Sum>& sum = line.counts[index++];
    // A thread that gets its counters a moment late must not void a gate.
    const bool counted = sum && 100 * sum->partial_calls <= line.calls;
    add(amounts, event.name(), counted ? std::optional(sum->self) : std::nullopt);
    if (sum && sum->is_estimate()) measures.estimated.insert(event.name());
  }
}

std::optional<Measures> measure(const Processes& processes, v1::Stage stage, ViewOptions options) {
  options.limit = 0;
  options.sort.clear();
  std::optional<Measures> found;
  for (const v1::Process* process : processes) {
    if (!find_summary(*process, stage)) continue;
    const bool is_first = !found;
    Measures& measures = found ? *found : found.emplace();
    const View view(*process, stage, options);
    measures.iterations += static_cast<double>(view.summary.iterations());
    for (const Line& line : view.lines) {
      if (line.calls) add_line(*process, line, measures, measures.rows[{line.name, line.type}]);
    }
    Line whole = balance_line(view, "", &v1::Balance::total);
    // A command's children run within its time.
    if (is_first || view.summary.iterations()) whole.self_ns = view.summary.time_ns().total();
    add_line(*process, whole, measures, measures.whole);
  }
  return found;
}

}  // namespace

Result<Run> Run::of(const v1::Report& report, const ViewOptions& view) {
  Processes processes;
  for (const v1::Process& process : report.processes()) {
    if (process.calls() > 0 || find_summary(process, v1::STAGE_STEADY))
      processes.push_back(&process);
  }
  if (processes.empty()) {
    for (const v1::Process& process : report.processes()) {
      const std::string why = process.notes().empty() ? "" : ". " + process.notes(0);
      if (process.has_markers()) return fail("it has markers but no calls{}", why);
      processes.push_back(&process);
    }
  }
  if (processes.empty()) return fail("it has no process");
  const v1::Process& first = *processes.front();
  if (first.mode() == v1::MODE_OFF) return fail("counting was off");
  Run run;
  run.start_unix_ns = report.start_unix_ns();
  run.cpu = report.cpu();
  run.mode = word_for(v1::Mode_Name(first.mode()));
  run.scope = word_for(v1::Scope_Name(first.scope()));
  run.events.assign(first.events().begin(), first.events().end());
  run.ending = report.failure().empty() ? "no failure" : report.failure();
  run.cut_off = report.cut_off();
  for (const v1::Process* process : processes) run.lost_calls += process->lost_calls();
  run.all = measure(processes, v1::STAGE_ALL, view).value_or(Measures{});
  run.staged = measure(processes, chosen_stage(view, v1::STAGE_STEADY), view);
  for (const v1::Process* process : processes) {
    if (run.staged && !find_summary(*process, chosen_stage(view, v1::STAGE_STEADY)))
      run.unstaged.insert(process->command());
  }
  if (!run.staged && !view.stage.empty()) return fail("it has no stage '{}'", view.stage);
  return run;
}

}  // namespace opstat::client
