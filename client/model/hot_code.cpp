#include "client/model/hot_code.h"

#include <fmt/core.h>
#include <algorithm>
#include <cmath>
#include <map>

#include "client/model/view.h"

namespace opstat::client {
namespace {

// From the outermost to the row's own.
std::vector<const v1::Op*> ops_of(const v1::Process& process, const v1::Row& source) {
  std::vector<const v1::Op*> ops;
  for (const uint32_t op : source.path()) ops.push_back(&op_at(process, op));
  if (source.has_op()) ops.push_back(&op_at(process, source.op()));
  return ops;
}

const v1::Op* owner_among(const std::vector<const v1::Op*>& ops, bool by_layer) {
  const auto layer = std::find_if(
      ops.rbegin(), ops.rend(), [](const v1::Op* op) { return op->role() != v1::Op::ROLE_KERNEL; });
  if (ops.empty()) return nullptr;
  if (!by_layer) return ops.back();
  // As the table of layers names them.
  if (layer == ops.rend()) return ops.front();
  return (*layer)->role() == v1::Op::ROLE_OPAQUE && layer != ops.rbegin() ? *std::prev(layer)
                                                                          : *layer;
}

}  // namespace

std::vector<ReportRow> hot_code(const v1::Process& process, v1::Stage stage, const Query& query) {
  using Key = std::tuple<const v1::Op*, bool, std::string_view, std::string_view, std::string_view,
                         uint64_t>;
  std::map<Key, size_t> row_indices;
  std::vector<ReportRow> rows;
  for (const v1::Row& source : process.rows()) {
    if (source.stage() != stage || source.breakdown() != v1::BREAKDOWN_CODE) continue;
    const std::vector<const v1::Op*> ops = ops_of(process, source);
    const auto named = std::find_if(ops.begin(), ops.end(),
                                    [&](const v1::Op* op) { return op->name() == query.op; });
    if (!query.op.empty() && named == ops.end()) continue;
    const v1::Op* owner = query.op.empty() ? owner_among(ops, query.code_by_layer) : *named;

    const v1::Code& code = process.code(static_cast<int>(source.code()));
    const bool unattributed = !source.label().empty();
    const Key key{owner,
                  unattributed,
                  code.file(),
                  code.symbol(),
                  query.by == kByLine ? std::string_view(code.source_file()) : "",
                  query.by == kByAddress ? code.address()
                  : query.by == kByLine  ? code.line()
                                         : 0};
    const auto [found, added] = row_indices.try_emplace(key, rows.size());
    if (added) {
      ReportRow& row = rows.emplace_back(process, owner          ? owner->name()
                                                  : unattributed ? "(unattributed)"
                                                                 : "(between ops)");
      row.op = owner;
      row.type = owner ? owner->type() : "";
      row.code = &code;
    }
    rows[found->second].add(ReportRow(process, source));
  }
  for (const v1::Balance& balance : find_summary(process, stage)->balances()) {
    for (ReportRow& row : rows) {
      std::optional<Sum>& sum = row.counts[balance.event()];
      if (sum && sum->error)
        sum->error = static_cast<uint64_t>(std::hypot(*sum->error, balance.code_error()));
    }
  }
  return rows;
}

std::string source_of(const v1::Code& code) {
  return code.line() ? fmt::format("{}:{}", code.source_file(), code.line()) : "";
}

}  // namespace opstat::client
