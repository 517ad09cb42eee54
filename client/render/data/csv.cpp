#include "client/render/data/csv.h"

#include <fmt/format.h>

#include <algorithm>

#include "client/model/explain/limit.h"
#include "client/model/explain/multiplies.h"
#include "client/model/hot_code.h"
#include "client/model/numbers.h"
#include "client/model/view.h"
#include "client/render/data/csv_cells.h"
#include "client/render/data/inference_data.h"

namespace opstat::client {
namespace {

class Csv {
 public:
  Csv(const v1::Report& report, const Query& query)
      : report_(report), query_(query), events_(event_names(report)) {
    if (!query.is_of_code()) metrics_ = all_metrics();
    query_.code_owner = query.code_owner.value_or(CodeOwner::kOp);
    query_.tree = query_.tree && !query_.is_of_code();
    const Breakdown::KeyColumn& key = query_.breakdown().key_column;
    if (key.heading && (query_.tree || !key.only_in_tree)) key_ = &key;
  }

  std::string header() const {
    Cells cells{"start", "pid", "command", "stage", "iterations", "name", "type"};
    if (key_) cells.emplace_back(key_->heading);
    if (query_.is_of_code()) cells.insert(cells.end(), {"symbol", "file", "line", "address"});
    cells.insert(cells.end(), {"calls", "self_ns", "total_ns", "min_ns", "p50_ns", "p90_ns",
                               "p99_ns", "max_ns"});
    for (const std::string& event : events_) {
      for (const char* part :
           {"", ":total", ":workers", ":waiting", ":partial_calls", ":error", ":method", ":level"})
        cells.push_back(text_cell(event + part));
    }
    for (const Metric& metric : metrics_) {
      for (const char* part : {"", ":error", ":method"})
        cells.push_back(std::string(metric.key) + part);
    }
    if (query_.phase) cells.insert(cells.end(), {"inference_phase", "tokens"});
    if (query_.explains)
      cells.insert(cells.end(),
                   {"bound", "level", "floor_ns", "share", "isa", "isa_type", "isa_share"});
    return csv_line(cells);
  }

  std::string records(const v1::Process& process) const {
    const v1::Stage stage = query_.stage.value_or(v1::STAGE_ALL);
    if (!find_summary(process, stage)) return "";
    const View view(process, stage, query_);
    std::string text;
    for (const ReportRow& row : view.rows) {
      if (row.source || !query_.tree) text += csv_line(row_cells(view, row, !row.code));
    }
    if (view.by.has_remainders) return text;
    return text + rest(view, "(between ops)", &v1::Balance::outside_ops) +
           rest(view, "(unattributed)", &v1::Balance::unattributed);
  }

 private:
  Cells row_cells(const View& view, const ReportRow& row, bool timed = true) const {
    const v1::Process& process = view.process;
    const uint64_t inferences = view.summary.iterations();
    Cells cells{iso_time(report_.start_unix_ns()),
                std::to_string(process.pid()),
                text_cell(process.command()),
                stage_name(view.summary.stage()),
                inferences ? std::to_string(inferences) : "",
                text_cell(row.name),
                text_cell(row.type)};
    if (key_) cells.push_back(text_cell(key_->text_of(process, row)));
    if (const v1::Code* code = row.code) {
      cells.insert(cells.end(),
                   {text_cell(code->symbol()), text_cell(code->file()),
                    text_cell(query_.by == kBySymbol ? "" : source_of(*code)),
                    query_.by == kByAddress ? fmt::format("{:#x}", code->address()) : ""});
    }
    const auto add = [&](bool known, std::initializer_list<uint64_t> numbers) {
      for (const uint64_t number : numbers) cells.push_back(known ? std::to_string(number) : "");
    };
    add(timed, {row.calls, row.self_ns});
    const v1::Times& times = (row.source ? *row.source : v1::Row::default_instance()).time_ns();
    add(row.source && row.calls,
        {times.total(), times.min(), times.p50(), times.p90(), times.p99(), times.max()});
    for (const std::string& name : events_) {
      std::optional<Sum> sum;
      std::string level;
      for (size_t index = 0; index < row.counts.size(); ++index) {
        const v1::Event& event = process.events(static_cast<int>(index));
        if (event.name() == name)
          std::tie(sum, level) = std::pair(row.counts[index], event.level());
      }
      const Sum value = sum.value_or(Sum{});
      add(sum.has_value(),
          {value.self, value.total, value.workers, value.waiting, value.partial_calls});
      add(sum && sum->error, {value.error.value_or(0)});
      cells.insert(cells.end(),
                   {sum ? word_for(v1::Method_Name(value.method)) : "", sum ? level : ""});
    }
    add_metrics(MetricInputs::of(view, row), cells);
    if (query_.phase) {
      cells.push_back(text_cell(view.summary.phase()));
      add(view.summary.tokens() > 0, {view.summary.tokens()});
    }
    if (query_.explains) add_limit(row, cells);
    return cells;
  }

  static void add_limit(const ReportRow& row, Cells& cells) {
    const size_t before = cells.size();
    if (const std::optional<Limit> limit = limit_of(row)) {
      cells.insert(cells.end(),
                   {limit->bound_name(), limit->level ? limit->level : "",
                    fmt::format("{}", limit->floor_ns / static_cast<double>(row.calls)),
                    fmt::format("{}", limit->share())});
    }
    cells.resize(before + 4);
    if (const std::optional<Isa> isa = isa_of(row.multiplies)) {
      cells.insert(cells.end(), {text_cell(std::string(isa->name)),
                                 text_cell(std::string(isa->type)), fmt::format("{}", isa->share)});
    }
    cells.resize(before + 7);
  }

  void add_metrics(const MetricInputs& inputs, Cells& cells) const {
    for (const Metric& metric : metrics_) {
      const Quantity figure = metric.compute(inputs);
      const bool known = figure.is_known();
      cells.insert(cells.end(), {known ? fmt::format("{}", figure.value) : "",
                                 known && figure.error ? fmt::format("{}", *figure.error) : "",
                                 known ? word_for(v1::Method_Name(figure.method)) : ""});
    }
  }

  std::string rest(const View& view, const char* name, BalancePart part) const {
    return csv_line(row_cells(view, balance_row(view, name, part), false));
  }

  const v1::Report& report_;
  Query query_;
  std::vector<std::string> events_;
  std::span<const Metric> metrics_;
  const Breakdown::KeyColumn* key_ = nullptr;
};

}  // namespace

std::pair<std::string, std::string> csv_of(const v1::Report& report, const Query& query) {
  if (query.breakdown().is_of_inferences()) return inferences_csv(report, query.by == kByRequest);
  const Csv csv(report, query);
  std::string records;
  for (const v1::Process& process : report.processes()) records += csv.records(process);
  return {csv.header(), records};
}

std::string process_list_csv_of(const v1::Report& report) {
  std::string text =
      csv_line({"id", "pid", "uid", "command", "running", "threads", "calls", "lost_calls",
                "cgroup", "arguments", "namespace", "pod", "container"});
  for (const v1::Process& process : report.processes()) {
    text += fmt::format("{},{},{},{},{},{},{},{},{},{},{},{},{}\n", process.id(), process.pid(),
                        process.uid(), text_cell(process.command()), process.running(),
                        process.thread_count(), process.calls(), process.lost_calls(),
                        text_cell(process.cgroup()),
                        text_cell(fmt::format("{}", fmt::join(process.arguments(), " "))),
                        text_cell(process.pod().name_space()), text_cell(process.pod().name()),
                        text_cell(process.pod().container()));
  }
  return text;
}

}  // namespace opstat::client
