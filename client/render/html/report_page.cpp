// A report's page: all that the terminal's has, with pictures above each table of ops.
#include <fmt/format.h>

#include <set>

#include "client/model/numbers.h"
#include "client/render/html/blocks.h"
#include "client/render/html/document.h"
#include "client/render/html/html.h"
#include "client/render/html/icicle.h"
#include "client/render/html/roofline.h"
#include "client/render/html/timeline.h"
#include "client/render/table/explain_table.h"
#include "client/render/table/inference_table.h"
#include "client/render/table/op_table.h"
#include "client/render/table/phase_table.h"
#include "client/render/table/report_table.h"
#include "client/render/table/tail_table.h"
#include "os/text.h"

namespace opstat::client {
namespace {

using nlohmann::json;

json facts_of(const v1::Report& report) {
  json facts = json::array();
  for (const std::string& fact :
       {report.host(), report.cpu(), report.kernel(),
        report.start_unix_ns() > 0 ? iso_time(report.start_unix_ns()) : ""}) {
    if (!fact.empty()) facts.push_back(os::printable(fact));
  }
  return facts;
}

void add_pictures(const TableSource& source, Query query, json& block) {
  query = query.with(query.by == kByOp ? kByOp : kByLayer, true);
  query.limit = 0;
  const View tree(*source.process, source.stage, query);
  if (tree.rows.empty()) return;
  OpList ops(tree.process, tree.summary.stage());
  block["icicle"] = icicle_of(tree, ops);
  json& rows = block["rowOps"] = json::array();
  for (const TableSource::Row& row : source.rows) {
    rows.push_back(row.op ? json{{"op", ops.index_of(*row.op)},
                                 {"hasAllCalls", row.calls == ops.calls_of(*row.op)}}
                          : json());
  }
  block["ops"] = ops.data();
}

// A report has a chart only if that has points. An explanation says why it has none.
void add_roofline(const View& view, const v1::Roofs& roofs, const Query& query, json& block) {
  json chart = roofline_of(view, roofs);
  if (!chart.is_null() && (query.explains || !chart["points"].empty()))
    block["roofline"] = std::move(chart);
}

// The table keeps too little of its rows, so they are made again.
void add_roofline(const TableSource& source, const v1::Roofs& roofs, Query query, json& block) {
  if (roofs.compute().empty()) return;
  if (!query.by) query.by = query.explains ? kByBlock : kByLayer;
  const View view(*source.process, source.stage, query);
  const auto is_same = [](const ReportRow& row, const TableSource::Row& shown) {
    return row.op == shown.op && row.calls == shown.calls;
  };
  if (std::ranges::equal(view.rows, source.rows, is_same)) add_roofline(view, roofs, query, block);
}

// `whole` is the process of which the table may show only a phase.
json groupings_of(const TableSource& source, const v1::Process* whole, const v1::Roofs& roofs,
                  const Query& query) {
  const Breakdown* own = query.by ? query.by : kByLayer;
  json groupings = json::array({{{"name", own->name}}});
  const auto add = [&](const Breakdown* by, const Page& page) {
    if (by == own || page.empty()) return false;
    groupings.push_back({{"name", by->name}, {"table", block_of(page.parts().front())}});
    return true;
  };
  for (const Breakdown* by : {kByBlock, kByType}) {
    const Query other = query.with(by);
    const View view(*source.process, source.stage, other);
    if (add(by, op_table(view, other))) add_roofline(view, roofs, other, groupings.back()["table"]);
  }
  if (whole) add(kByPhase, phase_table(*whole, query.stage.value_or(v1::STAGE_STEADY)));
  return groupings;
}

void add_tails(const v1::Process& process, const Query& query, json& blocks) {
  if (query.tail == 0 || !process.has_markers()) return;
  const Page page = (process.single_inferences().slowest().empty()
                         ? Page()
                         : Page::title(fmt::format("Inferences past p{:g}", query.tail)) +
                               inference_table(process, query)) +
                    Page::title(fmt::format("Calls past p{:g}", query.tail)) +
                    tail_table(process, query) + Page::title("All ops");
  for (const Page::Part& part : page.parts()) blocks.push_back(block_of(part));
}

// What comes before a process's first table, and before that table's heading if it has one.
void introduce(const v1::Process& process, const Query& query, bool has_heading, json& blocks) {
  json heading;
  if (has_heading) {
    heading = blocks.back();
    blocks.erase(blocks.size() - 1);
  }
  if (process.single_inferences().timeline_size() > 1)
    blocks.push_back(timeline_of(process.single_inferences()));
  add_tails(process, query, blocks);
  if (has_heading) blocks.push_back(std::move(heading));
}

}  // namespace

std::string html_of(const v1::Report& report, const Query& query) {
  Query shown = query;
  shown.limit = query.limit.value_or(0);
  Query of_ops = shown;
  of_ops.tail = 0;  // a terminal has the tails in place of the ops, and a page has room for both
  const Page page = query.explains ? explanation_of(report, of_ops) : table_of(report, of_ops);
  json blocks = json::array();
  std::set<const v1::Process*> introduced;
  for (const Page::Part& part : page.parts()) {
    json block = block_of(part);
    const bool is_of_process = part.source && part.source->process;
    if (is_of_process) add_roofline(*part.source, report.roofs(), of_ops, block);
    if (is_of_process && !query.explains) {
      const auto found =
          std::ranges::find(report.processes(), part.source->process->id(), &v1::Process::id);
      const v1::Process* whole = found == report.processes().end() ? nullptr : &*found;
      if (whole && introduced.insert(whole).second)
        introduce(*whole, shown, whole != part.source->process, blocks);
      add_pictures(*part.source, of_ops, block);
      if (block.contains("icicle"))
        block["groupings"] = groupings_of(*part.source, whole, report.roofs(), of_ops);
    }
    blocks.push_back(std::move(block));
  }
  const std::string command = fmt::format("{}", fmt::join(report.command_line(), " "));
  return html_document({{"title", command.empty() ? "report" : os::printable(command)},
                        {"facts", facts_of(report)},
                        {"explains", query.explains},
                        {"blocks", std::move(blocks)}});
}

}  // namespace opstat::client
