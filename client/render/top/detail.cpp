#include "client/render/top/detail.h"

#include <fmt/format.h>

#include <algorithm>

#include "client/model/numbers.h"
#include "client/render/table/code_table.h"
#include "client/render/top/op_fields.h"
#include "os/text.h"

namespace opstat::client::top {
namespace {

constexpr size_t kRowsInSection = 12;

ScreenRows section_title(std::string title, const std::string& remark = "") {
  return {{}, {{{std::move(title), Style::kAccent}, {"  " + remark, Style::kFaint}}}};
}

Listing listing_inside(const State& state, const Breakdown* by, bool tree = false) {
  Query query;
  query.by = by;
  query.tree = tree;
  query.op = state.detail->op;
  query.sort = state.query.sort;
  query.stage = state.query.stage;
  return {state.listing->process, query};
}

ScreenRows section(std::string title, const Listing& part, size_t width,
                   const std::string& remark = "") {
  const size_t count = part.view.rows.size();
  ScreenRows rows = section_title(std::move(title), count == 0 ? "none in this interval" : remark);
  if (count == 0) return rows;
  std::vector<Field> fields = op_fields(part, 0, kRowsInSection, {}, nullptr);
  if (part.query.by == kByShape) {  // the op's name and type would be the same in each row
    std::erase_if(fields, [](const Field& field) { return field.column.heading == "OP"; });
    if (fields[1].column.heading == "INPUT") fields.erase(fields.begin());
    fields[0].spare = 0;
    fields[0].style = Style::kPlain;
  }
  append(rows, fit_fields(std::move(fields), width));
  if (count > kRowsInSection)
    append(rows, rows_of(fmt::format("({} more)", count - kRowsInSection), Style::kFaint));
  return rows;
}

ScreenRows hot_code_rows(const State& state, size_t width) {
  const State::Detail& detail = *state.detail;
  const std::string title = state.code_by == kBySymbol ? "Hot symbols" : "Hot code";
  if (detail.code.empty()) {
    return section_title(title, detail.trouble ? *detail.trouble
                                : state.paused ? "none while paused"
                                               : "taking samples...");
  }
  const v1::Process process = detail.code.merged();
  Query query;
  query.by = state.code_by;
  query.op = process.ops(0).name();
  query.sort = state.query.sort;
  query.limit = detail.op.empty() ? kRowsInTable : kRowsInSection;
  const View view(process, v1::STAGE_ALL, query);
  ScreenRows rows =
      section_title(title, "sums over the last " + duration_text(1e9 * seconds_of(process)));
  append(rows, fit_page(code_table(view, query), width));
  return rows;
}

ScreenRows own_row(const State& state, size_t width) {
  const Listing& listing = *state.listing;
  const auto found = std::find(listing.keys.begin(), listing.keys.end(), state.detail->key);
  if (found == listing.keys.end()) return {};
  const auto index = static_cast<size_t>(found - listing.keys.begin());
  return fit_fields(op_fields(listing, index, 1, {}, &state.chosen()->trends), width);
}

ScreenRows stated_details(const Listing& ops, size_t width) {
  constexpr size_t kValueColumn = 18;
  std::string text;
  for (const ReportRow& row : ops.view.rows) {
    for (const v1::Op::Detail& detail : row.op->details())
      text += hanging(fit_cell(os::printable(detail.key()), kValueColumn - 1, Column::Kind::kText),
                      detail.value(), kValueColumn, width);
  }
  ScreenRows rows = text.empty() ? ScreenRows() : section_title("Details");
  append(rows, rows_of(text));
  return rows;
}

}  // namespace

ScreenRows detail_rows(const State& state, size_t width) {
  if (state.detail->op.empty()) {
    ScreenRows rows = hot_code_rows(state, width);
    append(rows, section("Threads", listing_inside(state, kByThread), width));
    rows.erase(rows.begin());
    return rows;
  }
  // As when a new daemon has the process, but the process has not found that daemon yet.
  if (!state.listing->process->has_markers())
    return rows_of("The process has marked no op since counting began.", Style::kWarning);
  const Listing nested = listing_inside(state, kByOp, true);
  const bool has_nested = std::ranges::any_of(nested.view.rows, [&](const ReportRow& row) {
    return row.source && std::ranges::any_of(row.source->path(), [&](uint32_t op) {
             return op_at(*nested.process, op).name() == state.detail->op;
           });
  });
  const std::string own = has_nested ? "without the ops nested in it" : "";
  ScreenRows rows = own_row(state, width);
  append(rows, section("Shapes", listing_inside(state, kByShape), width, own));
  append(rows, section("Threads", listing_inside(state, kByThread), width, own));
  append(rows, hot_code_rows(state, width));
  if (has_nested) append(rows, section("Nested ops", nested, width, "each with what is in it"));
  append(rows, stated_details(listing_inside(state, kByOp), width));
  return rows;
}

}  // namespace opstat::client::top
