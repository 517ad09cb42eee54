#include "client/model/compare/run.h"

#include "client/model/phases.h"
#include "client/model/view.h"

namespace opstat::client {
namespace {

void add(RowSums& sums, const std::string& metric, std::optional<uint64_t> amount) {
  std::optional<double>& value = sums.values.try_emplace(metric, 0).first->second;
  value = value && amount ? std::optional(*value + static_cast<double>(*amount)) : std::nullopt;
}

void add_row(const v1::Process& process, const ReportRow& row, StageSums& stage_sums,
             RowSums& sums) {
  sums.calls += static_cast<double>(row.calls);
  add(sums, kWall, row.self_ns);
  if (row.estimated_calls) stage_sums.estimated.insert(kWall);
  for (size_t index = 0; const v1::Event& event : process.events()) {
    const std::optional<Sum>& sum = row.counts[index++];
    const bool counted = sum && sum->is_counted_well(row.calls);
    add(sums, event.name(), counted ? std::optional(sum->self) : std::nullopt);
    if (sum && sum->is_estimate()) stage_sums.estimated.insert(event.name());
  }
}

void add_inputs(const View& view, const ReportRow& row, StageSums& stage_sums, RowSums& sums) {
  MetricInputs inputs = MetricInputs::of(view, row);
  // A gate must not pass over a row just because an event was not counted there.
  for (auto& [name, count] : inputs.counts) {
    if (count.is_absent()) count.state = Quantity::State::kUnknown;
  }
  for (const Metric& metric : all_metrics()) {
    const Quantity value = metric.compute(inputs);
    if (value.is_known() && value.is_estimate()) stage_sums.estimated.insert(metric.key);
  }
  sums.add_inputs(inputs);
}

void add_phases(const v1::Process& process, v1::Stage stage, StageSums& stage_sums) {
  for (const v1::Summary* part : phases_in(process, stage)) {
    ReportRow whole(process, "");
    whole.self_ns = part->time_ns().total();
    for (const v1::Balance& balance : part->balances())
      whole.counts.at(balance.event()) = balance_sum(balance, &v1::Balance::total);
    auto& [inferences, sums] =
        stage_sums.phases[part->phase().empty() ? "(no phase)" : part->phase()];
    inferences += static_cast<double>(part->iterations());
    add_row(process, whole, stage_sums, sums);
  }
}

std::optional<StageSums> sum_stage(const Processes& processes, v1::Stage stage, Query query) {
  query.limit = 0;
  query.sort.reset();
  std::optional<StageSums> found;
  std::map<RowSums*, ReportRow> of_all_processes;
  for (const v1::Process* process : processes) {
    if (!find_summary(*process, stage)) continue;
    const bool is_first = !found;
    StageSums& stage_sums = found ? *found : found.emplace();
    const View view(*process, stage, query);
    stage_sums.inferences += static_cast<double>(view.summary.iterations());
    for (const ReportRow& row : view.rows) {
      if (row.calls == 0) continue;
      RowSums& sums = stage_sums.rows[{row.name, row.type}];
      add_row(*process, row, stage_sums, sums);
      add_inputs(view, row, stage_sums, sums);
      if (row.multiplies.empty() && row.work.floor.ns == 0) continue;
      ReportRow& all = of_all_processes[&sums];
      all.add(row);
      all.work = sums.inputs->work;
    }
    ReportRow whole = balance_row(view, "", &v1::Balance::total);
    // A command's children run within its time.
    if (is_first || view.summary.iterations()) whole.self_ns = view.summary.time_ns().total();
    add_row(*process, whole, stage_sums, stage_sums.whole);
    add_inputs(view, total_row(view), stage_sums, stage_sums.whole);
    add_phases(*process, stage, stage_sums);
    stage_sums.possible_inputs.push_back(MetricInputs::possible_in(view));
  }
  for (const auto& [sums, row] : of_all_processes) sums->limit = RunLimit::of(row);
  return found;
}

}  // namespace

void RowSums::add_inputs(const MetricInputs& more) {
  if (inputs) {
    inputs->add(more);
  } else {
    inputs = more;
  }
}

Result<Run> Run::of(const v1::Report& whole, const Query& query) {
  const Result<v1::Report> of_phase = query.phase ? only_phase(whole, *query.phase) : v1::Report();
  if (!of_phase) return fail(of_phase.error());
  const v1::Report& report = query.phase ? *of_phase : whole;
  Processes processes;
  for (const v1::Process& process : report.processes()) {
    if (process.calls() > 0 || find_summary(process, v1::STAGE_STEADY))
      processes.push_back(&process);
  }
  if (processes.empty()) {
    for (const v1::Process& process : report.processes()) {
      constexpr std::array kCauses{"bounds", "broken-protocol", "cut-off", "threads-left-out"};
      const auto cause =
          std::ranges::find_first_of(process.caveats(), kCauses, {}, &v1::Caveat::kind);
      const std::string why = cause == process.caveats().end() ? "" : ". " + cause->text();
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
  run.has_times = client::has_times(first);
  run.cut_off = report.cut_off();
  for (const v1::Process* process : processes) {
    run.lost_calls += process->lost_calls();
    for (const v1::Caveat& caveat : process->caveats()) {
      run.has_budget = run.has_budget || caveat.kind() == "budget";
      run.lacks_stand_in = run.lacks_stand_in || caveat.kind() == "no-stand-in";
    }
  }
  run.all = sum_stage(processes, v1::STAGE_ALL, query).value_or(StageSums{});
  run.staged = sum_stage(processes, query.stage.value_or(v1::STAGE_STEADY), query);
  for (const v1::Process* process : processes) {
    if (run.staged && !find_summary(*process, query.stage.value_or(v1::STAGE_STEADY)))
      run.unstaged.insert(process->command());
  }
  if (!run.staged && query.stage) return fail("it has no stage '{}'", stage_name(*query.stage));
  return run;
}

}  // namespace opstat::client
