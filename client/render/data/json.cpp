#include "client/render/data/json.h"

#include <nlohmann/json.hpp>

#include "client/model/cost.h"
#include "client/model/findings.h"
#include "client/model/numbers.h"
#include "client/model/phases.h"
#include "client/model/thread_shares.h"
#include "client/render/data/explain_data.h"
#include "client/render/data/inference_data.h"
#include "client/roofs/kept.h"

namespace opstat::client {
namespace {

using Json = nlohmann::ordered_json;

Json times_of(const v1::Times& times) {
  return {{"total", times.total()}, {"self", times.self()}, {"min", times.min()},
          {"p50", times.p50()},     {"p90", times.p90()},   {"p99", times.p99()},
          {"max", times.max()}};
}

void add_derived(const MetricInputs& inputs, Json& json) {
  for (const char* key : {"derived", "derived_method", "derived_error"}) json[key] = Json::object();
  for (const Metric& metric : all_metrics()) {
    const Quantity figure = metric.compute(inputs);
    if (!figure.is_known()) continue;
    json["derived"][metric.key] = figure.value;
    json["derived_method"][metric.key] = word_for(v1::Method_Name(figure.method));
    if (figure.error) json["derived_error"][metric.key] = *figure.error;
  }
}

Json counters_of(const v1::Process& process, const ReportRow& row) {
  Json counters = Json::object();
  for (size_t event = 0; event < row.counts.size(); ++event) {
    const std::optional<Sum>& sum = row.counts[event];
    if (!sum) continue;
    Json& counter = counters[process.events(static_cast<int>(event)).name()];
    counter = {{"total", sum->total},
               {"self", sum->self},
               {"workers", sum->workers},
               {"waiting", sum->waiting},
               {"method", word_for(v1::Method_Name(sum->method))}};
    if (sum->error) counter["error"] = *sum->error;
    if (sum->waiting_error) counter["waiting_error"] = *sum->waiting_error;
    if (sum->partial_calls) counter["partial_calls"] = sum->partial_calls;
  }
  return counters;
}

// Of one call.
Json work_json(const ReportRow& row) {
  const WorkSum& work = row.work;
  Json json{{"flops", work.flops / row.calls}, {"bytes", work.bytes / row.calls}};
  if (work.weight_bytes + work.kv_cache_bytes + work.activation_bytes > 0) {
    json["weight_bytes"] = work.weight_bytes / row.calls;
    json["kv_cache_bytes"] = work.kv_cache_bytes / row.calls;
    json["activation_bytes"] = work.activation_bytes / row.calls;
  }
  if (row.source && row.source->work().types_size()) {
    json["types"] = row.source->work().types();
  } else if (!work.type.empty()) {
    json["types"] = {work.type};
  }
  return json;
}

Json row_json(const View& view, const ReportRow& row) {
  Json json{{"name", row.name}};
  if (row.op || &view.by == kByBlock) {
    json["type"] = row.type;
    if (row.op) json["role"] = word_for(v1::Op::Role_Name(row.op->role()));
    json["shape"] = row.shape;
  }
  if ((row.op || &view.by == kByBlock) && row.work.is_known() && row.calls)
    json["work"] = work_json(row);
  json["calls"] = row.calls;
  if (row.estimated_calls) json["estimated_calls"] = row.estimated_calls;
  json["time_ns"] = row.source ? times_of(row.source->time_ns()) : Json::object();
  json["time_ns"]["self"] = row.self_ns;  // a layer's has its kernels' in it
  if (row.cpu_wait_ns) json["cpu_wait_ns"] = row.cpu_wait_ns;
  json["counters"] = counters_of(view.process, row);
  add_derived(MetricInputs::of(view, row), json);
  add_limit_json(row, json);
  return json;
}

void add_slowdown(const Slowdown& slowdown, Json& json) {
  Json& parts = json["slowdown"] = {{"total", slowdown.total()},
                                    {"markers", slowdown.markers},
                                    {"attaching", slowdown.attaching}};
  if (slowdown.hooks) parts["hooks"] = *slowdown.hooks;
  if (slowdown.records) parts["records"] = *slowdown.records;
}

void add_balances(const v1::Process& process, const v1::Summary& summary, Json& json) {
  if (const auto slowdown = slowdown_of(process, summary)) add_slowdown(*slowdown, json);
  for (const char* key : {"total", "outside_ops", "marker_overhead", "unattributed", "total_method",
                          "total_error", "outside_ops_error"})
    json[key] = Json::object();
  json["total_partial"] = Json::array();
  for (const v1::Balance& balance : summary.balances()) {
    const std::string& name = process.events(static_cast<int>(balance.event())).name();
    json["total"][name] = balance.total();
    json["outside_ops"][name] = balance.outside_ops();
    json["marker_overhead"][name] = balance.marker_overhead();
    json["unattributed"][name] = balance.unattributed();
    json["total_method"][name] = word_for(v1::Method_Name(balance.method()));
    if (balance.partial()) json["total_partial"].push_back(name);
    if (balance.has_total_error()) json["total_error"][name] = balance.total_error();
    if (balance.has_outside_ops_error())
      json["outside_ops_error"][name] = balance.outside_ops_error();
  }
}

Json events_of(const v1::Process& process) {
  Json events = Json::array();
  for (const v1::Event& event : process.events()) {
    Json json{{"name", event.name()},
              {"source", word_for(v1::Event::Source_Name(event.source()))},
              {"available", event.available()}};
    if (!event.available()) json["reason"] = event.reason();
    if (event.kernel_mode()) json["kernel_mode"] = true;
    if (!event.level().empty()) json["level"] = event.level();
    if (!event.meaning().empty()) json["meaning"] = event.meaning();
    if (event.has_coverage()) json["coverage"] = event.coverage();
    events.push_back(std::move(json));
  }
  return events;
}

Json caveats_json(const v1::Process& process) {
  Json all = Json::array();
  for (const v1::Caveat& caveat : process.caveats())
    all.push_back(
        {{"kind", caveat.kind()}, {"arguments", caveat.arguments()}, {"text", caveat.text()}});
  return all;
}

Json findings_json(const v1::Process& process, const Query& query) {
  Json all = Json::array();
  for (const Finding& finding : find_findings(process, query)) {
    Json json{{"kind", finding.kind}, {"text", finding.text}};
    if (!finding.op.empty()) json["op"] = finding.op;
    for (const auto& [name, value] : finding.figures) json["figures"][name] = value;
    all.push_back(std::move(json));
  }
  return all;
}

Json calls_json(const v1::Process& process, const v1::Tail::Calls& calls) {
  Json json{{"calls", calls.calls()}, {"wall_ns", calls.wall_ns()}, {"shape", calls.shape()}};
  if (calls.has_off_cpu_ns()) json["off_cpu_ns"] = calls.off_cpu_ns();
  json["counters"] = means_json(process, calls, "mean");
  return json;
}

Json tail_json(const v1::Process& process, const v1::Tail& tail) {
  Json json{{"reason", word_for(v1::Tail::Reason_Name(tail.reason()))}, {"calls", tail.calls()}};
  if (tail.calls() == 0) return json;
  json["calls_with_reason"] = tail.calls_with_reason();
  json["median"] = calls_json(process, tail.median());
  json["slowest"] = calls_json(process, tail.slowest());
  return json;
}

// The arrays of rows that a process has.
class RowArrays {
 public:
  RowArrays(const v1::Process& process, const Query& query) : process_(process), query_(query) {
    for (const v1::Tail& tail : process.tails()) tails_[&op_at(process, tail.op())] = &tail;
  }

  Json all_of(const Breakdown& by) const {
    if (by.is_of_ops()) return ops(by, v1::STAGE_ALL);
    if (&by == kByThread) return threads();
    return by.has_groups() && !by.folds_kernels ? groups(by) : plain(by, v1::STAGE_ALL);
  }

  Json ops(const Breakdown& by, v1::Stage stage) const {
    Json all = Json::array();
    const View view(process_, stage, query_.with(&by));
    const bool by_op = &by == kByOp;
    for (const ReportRow& row : view.rows) {
      Json json = row_json(view, row);

      if (const auto efficiency = view.teams.efficiency(row)) {
        json["parallel"] = {{"threads", view.teams.size()}, {"efficiency", *efficiency}};
        const Quantity quality = parallel_efficiency(view, row);
        json["parallel"]["efficiency_method"] = word_for(v1::Method_Name(quality.method));
        if (quality.error) json["parallel"]["efficiency_error"] = *quality.error;
        if (const auto most = by_op ? view.teams.straggler(*row.op) : std::nullopt)
          json["parallel"]["straggler"] = {
              {"tid", most->tid}, {"work_ns", most->work_ns}, {"times_mean", most->times_mean}};
      }
      if (by_op && query_.tail > 0 && stage == v1::STAGE_ALL) {
        const auto tail = tails_.find(row.op);
        json["tail"] = tail_json(
            process_, tail == tails_.end() ? v1::Tail::default_instance() : *tail->second);
      }
      Json& details = json["details"] = Json::object();
      for (const v1::Op::Detail& detail : row.op->details()) details[detail.key()] = detail.value();
      all.push_back(std::move(json));
    }
    return all;
  }

  Json code(v1::Stage stage) const {
    Query query = query_;
    if (!query.is_of_code()) query.by = kBySymbol;
    query.code_owner = query.code_owner.value_or(CodeOwner::kOp);
    Json all = Json::array();
    for (const ReportRow& row : View(process_, stage, query).rows) {
      const v1::Code& place = *row.code;
      Json json{{"name", row.name},
                {"type", row.type},
                {"symbol", place.symbol()},
                {"file", place.file()}};
      if (query.by == kByAddress) json["address"] = place.address();
      if (query.by == kByAddress && place.decoded())
        json["isa"] = {{"name", place.isa()}, {"type", place.type()}};
      if (query.by != kBySymbol && place.line()) {
        json["source_file"] = place.source_file();
        json["line"] = place.line();
      }
      json["counters"] = counters_of(process_, row);
      all.push_back(std::move(json));
    }
    return all;
  }

  Json paths() const {
    Json all = Json::array();
    const View view(process_, v1::STAGE_ALL, query_.with(kByOp, true));
    for (const ReportRow& row : view.rows) {
      if (!row.source) continue;
      all.push_back(row_json(view, row));
      all.back()["path"] = path_of(process_, row);
    }
    return all;
  }

  Json plain(const Breakdown& by, v1::Stage stage) const {
    Json all = Json::array();
    const View view(process_, stage, query_.with(&by));
    for (const ReportRow& row : view.rows) all.push_back(row_json(view, row));
    return all;
  }

 private:
  // Each group, with its ops.
  Json groups(const Breakdown& by) const {
    Json all = Json::array();
    const View view(process_, v1::STAGE_ALL, query_.with(&by, true));
    for (const ReportRow& row : view.rows) {
      if (row.depth == 0) {
        all.push_back(row_json(view, row));
        if (&by == kByThread) all.back()["tid"] = row.tid;
        all.back()["ops"] = Json::array();
      } else if (row.op) {
        all.back()["ops"].push_back(row_json(view, row));
      }
    }
    return all;
  }

  Json threads() const {
    Json all = groups(*kByThread);
    std::map<uint32_t, size_t> row_indices;
    for (size_t index = 0; index < all.size(); ++index) row_indices[all[index]["tid"]] = index;
    for (const v1::Thread& thread : process_.threads()) {
      if (!row_indices.contains(thread.tid())) {
        if (thread.left_out().empty()) continue;
        row_indices[thread.tid()] = all.size();
        all.push_back({{"name", thread.name()}, {"tid", thread.tid()}, {"ops", Json::array()}});
      }
      Json& json = all[row_indices[thread.tid()]];
      json["marks"] = thread.marks();
      if (!thread.read_by().empty()) json["read_by"] = thread.read_by();
      if (!thread.left_out().empty()) json["left_out"] = thread.left_out();
    }
    return all;
  }

  const v1::Process& process_;
  const Query& query_;
  std::map<const v1::Op*, const v1::Tail*> tails_;
};

// The figures of a stage or a part that need no rows.
Json summary_json(const v1::Process& process, const v1::Summary& summary, Json json) {
  json["iterations"] = summary.iterations();
  if (summary.unmarked_iterations()) json["unmarked_iterations"] = summary.unmarked_iterations();
  json["time_ns"] = times_of(summary.time_ns());
  json["time_ns"].erase("self");
  if (summary.tokens()) json["tokens"] = summary.tokens();
  if (const auto speed = tokens_per_second(summary); speed && has_times(process))
    json["tokens_per_second"] = *speed;
  add_balances(process, summary, json);
  return json;
}

void add_parts(const v1::Process& process, Json& json) {
  json["phase_totals"] = Json::array();
  for (const v1::Summary& part : process.parts()) {
    if (part.has_phase()) {
      json["phase_totals"].push_back(summary_json(
          process, part, {{"name", part.phase()}, {"stage", stage_name(part.stage())}}));
    } else if (part.stage() == v1::STAGE_OUTSIDE) {
      Json& outside = json["outside_inferences"] = {{"wall_ns", part.time_ns().total()}};
      outside["after_last_ns"] = process.coverage().after_inferences_ns();
      add_balances(process, part, outside);
    }
  }
  if (const v1::Coverage& coverage = process.coverage(); process.has_coverage()) {
    json["coverage"] = {{"cpu_ns", coverage.cpu_ns()},
                        {"in_ops_ns", coverage.in_ops_ns()},
                        {"small", coverage.is_small()}};
  }
}

Json process_of(const v1::Process& process, const Query& query) {
  Json json{{"id", process.id()},
            {"pid", process.pid()},
            {"parent_pid", process.parent_pid()},
            {"uid", process.uid()},
            {"cgroup", process.cgroup()},
            {"command", process.command()},
            {"runtimes", process.runtimes()},
            {"mode", word_for(v1::Mode_Name(process.mode()))},
            {"scope", word_for(v1::Scope_Name(process.scope()))},
            {"every", std::max(process.every(), 1U)},
            {"running", process.running()},
            {"has_markers", process.has_markers()},
            {"duration_ns", process.summaries(0).time_ns().total()},
            {"events", events_of(process)},
            {"calls", process.calls()},
            {"lost_calls", process.lost_calls()},
            {"unmatched_markers", process.unmatched_markers()},
            {"incomplete_calls", process.incomplete_calls()},
            {"open_calls", process.open_calls()},
            {"misuses", Json::array()},
            {"notes", process.notes()},
            {"caveats", caveats_json(process)},
            {"findings", findings_json(process, query)}};
  if (process.has_pod()) {
    json["namespace"] = process.pod().name_space();
    json["pod"] = process.pod().name();
    json["container"] = process.pod().container();
  }
  if (const v1::CpuQuota& quota = process.quota(); process.has_quota()) {
    json["cpu_quota"] = {{"cpus", quota.cpus()},
                         {"periods", quota.periods()},
                         {"throttled_periods", quota.throttled_periods()},
                         {"throttled_ns", quota.throttled_ns()}};
  }
  for (const v1::Misuse& misuse : process.misuses()) {
    json["misuses"].push_back({{"kind", word_for(v1::Misuse::Kind_Name(misuse.kind()))},
                               {"name", misuse.name()},
                               {"count", misuse.count()}});
  }
  if (!process.arguments().empty()) json["arguments"] = process.arguments();
  if (query.phase) {
    json["phase"] = process.summaries(0).phase();
    json["iterations"] = process.summaries(0).iterations();
  }
  add_balances(process, process.summaries(0), json);
  add_parts(process, json);
  if (query.lists_inferences())
    json[query.by == kByRequest ? "requests" : "inferences"] =
        inferences_json(process, query.by == kByRequest);

  const RowArrays arrays(process, query);
  for (const Breakdown& by : breakdowns()) {
    if (by.json_key) json[by.json_key] = arrays.all_of(by);
  }
  json["paths"] = arrays.paths();
  const bool has_code = query.is_of_code() || (process.code_size() > 0 && !query.explains);
  if (has_code) json["code"] = arrays.code(v1::STAGE_ALL);
  json["stages"] = Json::array();
  for (const v1::Summary& summary : process.summaries()) {
    if (summary.stage() == v1::STAGE_ALL) continue;
    Json stage = summary_json(process, summary, {{"name", stage_name(summary.stage())}});
    stage["phases"] = Json::array();
    for (const v1::Summary::Phase& phase : summary.phases()) {
      stage["phases"].push_back({{"name", phase.name()},
                                 {"iterations", phase.iterations()},
                                 {"time_ns", times_of(phase.time_ns())}});
      stage["phases"].back()["time_ns"].erase("self");
    }
    for (const Breakdown& by : breakdowns()) {
      if (by.is_of_ops()) stage[by.json_key] = arrays.ops(by, summary.stage());
    }
    stage[kByBlock->json_key] = arrays.plain(*kByBlock, summary.stage());
    if (has_code) stage["code"] = arrays.code(summary.stage());
    json["stages"].push_back(std::move(stage));
  }
  return json;
}

}  // namespace

std::string json_of(const v1::Report& report, const Query& query, bool one_line) {
  Json json{{"schema", 1},
            {"host", report.host()},
            {"cpu", report.cpu()},
            {"kernel", report.kernel()},
            {"command_line", report.command_line()},
            {"start", iso_time(report.start_unix_ns())},
            {"duration_ns", report.duration_ns()},
            {"processes", Json::array()}};
  if (report.cut_off()) json["cut_off"] = true;
  if (query.explains || (query.needs_limits() && report.has_roofs()))
    json["roofs"] = roofs::json_of(report.roofs());
  for (const v1::Process& process : report.processes()) {
    json["processes"].push_back(process_of(process, query));
    if (query.explains)
      add_explanation_json(process, report.roofs(), query, json["processes"].back());
  }
  // In ASCII, so that no name can send a terminal a control character.
  return json.dump(one_line ? -1 : 1, ' ', true) + '\n';
}

}  // namespace opstat::client
