#include "client/model/breakdowns.h"

#include <fmt/format.h>

#include <map>

#include "client/model/blocks.h"
#include "client/model/hot_code.h"
#include "client/model/layers.h"
#include "client/model/query.h"

namespace opstat::client {
namespace {

using ReportRows = std::vector<ReportRow>;

ReportRows reported_rows(const v1::Process& process, v1::Stage stage, v1::Breakdown breakdown) {
  ReportRows rows;
  for (const v1::Row& source : process.rows()) {
    if (source.stage() == stage && source.breakdown() == breakdown)
      rows.emplace_back(process, source);
  }
  return rows;
}

ReportRows op_rows(const v1::Process& process, v1::Stage stage, const Query& query) {
  return reported_rows(process, stage, query.tree ? v1::BREAKDOWN_PATH : v1::BREAKDOWN_OP);
}

ReportRows layer_rows(const v1::Process& process, v1::Stage stage, const Query& query) {
  return query.tree ? op_rows(process, stage, query) : fold_into_layers(process, stage);
}

ReportRows type_rows(const v1::Process& process, v1::Stage stage, const Query& /*query*/) {
  ReportRows rows = fold_into_layers(process, stage);
  for (ReportRow& row : rows) row.group = row.type.empty() ? "(no type)" : row.type;
  return rows;
}

ReportRows shape_rows(const v1::Process& process, v1::Stage stage, const Query& /*query*/) {
  return reported_rows(process, stage, v1::BREAKDOWN_SHAPE);
}

ReportRows thread_rows(const v1::Process& process, v1::Stage stage, const Query& /*query*/) {
  std::map<uint32_t, std::string> names;
  for (const v1::Thread& thread : process.threads()) names[thread.tid()] = thread.name();
  ReportRows rows = reported_rows(process, stage, v1::BREAKDOWN_THREAD);
  for (ReportRow& row : rows) row.group = names.try_emplace(row.tid, "(other)").first->second;
  return rows;
}

ReportRows phase_rows(const v1::Process& process, v1::Stage stage, const Query& /*query*/) {
  ReportRows rows = reported_rows(process, stage, v1::BREAKDOWN_PHASE);
  for (ReportRow& row : rows)
    row.group = row.source->label().empty() ? "(no phase)" : row.source->label();
  return rows;
}

std::string path_key(const v1::Process& process, const ReportRow& row) {
  return row.source ? fmt::format("{}", fmt::join(path_of(process, row), " > ")) : "";
}

std::string label_key(const v1::Process& /*process*/, const ReportRow& row) {
  return row.source ? row.source->label() : "";
}

std::string shape_key(const v1::Process& /*process*/, const ReportRow& row) { return row.shape; }

std::string tid_key(const v1::Process& /*process*/, const ReportRow& row) {
  return std::to_string(row.tid);
}

constexpr std::array kBreakdowns{
    Breakdown{.name = "layer",
              .kind = Breakdown::Kind::kOps,
              .rows_of = layer_rows,
              .json_key = "layers",
              .key_column = {"path", path_key, true},
              .folds_kernels = true,
              .can_be_compared = true},
    Breakdown{.name = "block",
              .kind = Breakdown::Kind::kGroups,
              .rows_of = block_rows,
              .json_key = "blocks",
              .folds_kernels = true,
              .can_be_compared = true},
    Breakdown{.name = "type",
              .kind = Breakdown::Kind::kGroups,
              .rows_of = type_rows,
              .heading = "OP",
              .json_key = "types",
              .folds_kernels = true,
              .can_be_compared = true},
    Breakdown{.name = "op",
              .kind = Breakdown::Kind::kOps,
              .rows_of = op_rows,
              .json_key = "ops",
              .key_column = {"path", path_key, true},
              .can_be_compared = true},
    Breakdown{.name = "shape",
              .kind = Breakdown::Kind::kParts,
              .rows_of = shape_rows,
              .source = v1::BREAKDOWN_SHAPE,
              .json_key = "shapes",
              .key_column = {"shape", shape_key}},
    Breakdown{.name = "thread",
              .kind = Breakdown::Kind::kGroups,
              .rows_of = thread_rows,
              .heading = "THREAD",
              .json_key = "threads",
              .key_column = {"tid", tid_key},
              .has_remainders = true},
    Breakdown{.name = "phase",
              .kind = Breakdown::Kind::kGroups,
              .rows_of = phase_rows,
              .source = v1::BREAKDOWN_PHASE,
              .heading = "PHASE",
              .json_key = "phases",
              .key_column = {"phase", label_key, true}},
    Breakdown{.name = "inference", .kind = Breakdown::Kind::kInferences},
    Breakdown{.name = "request", .kind = Breakdown::Kind::kInferences},
    Breakdown{.name = "symbol",
              .kind = Breakdown::Kind::kCode,
              .rows_of = hot_code,
              .has_remainders = true},
    Breakdown{.name = "line",
              .kind = Breakdown::Kind::kCode,
              .rows_of = hot_code,
              .has_remainders = true},
    Breakdown{.name = "address",
              .kind = Breakdown::Kind::kCode,
              .rows_of = hot_code,
              .has_remainders = true},
};

// A name that the table lacks does not compile.
constexpr const Breakdown* breakdown_named(std::string_view name) {
  size_t index = 0;
  while (kBreakdowns[index].name != name) ++index;
  return &kBreakdowns[index];
}

}  // namespace

std::span<const Breakdown> breakdowns() { return kBreakdowns; }

constinit const Breakdown* const kByLayer = breakdown_named("layer");
constinit const Breakdown* const kByType = breakdown_named("type");
constinit const Breakdown* const kByOp = breakdown_named("op");
constinit const Breakdown* const kByShape = breakdown_named("shape");
constinit const Breakdown* const kByThread = breakdown_named("thread");
constinit const Breakdown* const kByBlock = breakdown_named("block");
constinit const Breakdown* const kByPhase = breakdown_named("phase");
constinit const Breakdown* const kByRequest = breakdown_named("request");
constinit const Breakdown* const kBySymbol = breakdown_named("symbol");
constinit const Breakdown* const kByLine = breakdown_named("line");
constinit const Breakdown* const kByAddress = breakdown_named("address");

}  // namespace opstat::client
