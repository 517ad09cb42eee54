#include "client/model/hot_code.h"

#include <fmt/core.h>
#include <algorithm>
#include <cmath>
#include <map>

#include "client/model/blocks.h"
#include "client/model/layers.h"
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

const v1::Op* owner_among(const std::vector<const v1::Op*>& ops, CodeOwner owner) {
  if (ops.empty()) return nullptr;
  if (owner == CodeOwner::kOp) return ops.back();
  return ops[layer_among(ops.size(), [&](size_t index) { return ops[index]->role(); })];
}

// Names the rows of hot code.
class Owners {
 public:
  Owners(const v1::Process& process, CodeOwner kind) : kind_(kind) {
    if (kind != CodeOwner::kBlock) return;
    std::vector<LayerName> layers;
    for (const v1::Op& op : process.ops()) layers.push_back({op.name(), op.type()});
    for (int index = 0; std::string & name : block_names(layers))
      blocks_[&process.ops(index++)] = std::move(name);
  }

  // The name and the type.
  std::pair<std::string_view, std::string_view> of(const v1::Op* op, bool unattributed) const {
    if (kind_ == CodeOwner::kProcess) return {};
    if (!op) return {unattributed ? "(unattributed)" : "(between ops)", ""};
    if (kind_ == CodeOwner::kType)
      return {op->type().empty() ? std::string_view("(no type)") : op->type(), ""};
    return {kind_ == CodeOwner::kBlock ? blocks_.at(op) : op->name(), op->type()};
  }

 private:
  CodeOwner kind_;
  std::map<const v1::Op*, std::string> blocks_;
};

}  // namespace

std::vector<ReportRow> hot_code(const v1::Process& process, v1::Stage stage, const Query& query) {
  using Text = std::string_view;
  using Key = std::tuple<std::pair<Text, Text>, bool, Text, Text, Text, uint64_t>;
  const CodeOwner kind =
      query.op.empty() ? query.code_owner.value_or(CodeOwner::kLayer) : CodeOwner::kOp;
  const Owners owners(process, kind);
  std::map<Key, size_t> row_indices;
  std::vector<ReportRow> rows;
  for (const v1::Row& source : process.rows()) {
    if (source.stage() != stage || source.breakdown() != v1::BREAKDOWN_CODE) continue;
    const std::vector<const v1::Op*> ops = ops_of(process, source);
    const auto named = std::find_if(ops.begin(), ops.end(),
                                    [&](const v1::Op* op) { return op->name() == query.op; });
    if (!query.op.empty() && named == ops.end()) continue;
    const v1::Op* owner = query.op.empty() ? owner_among(ops, kind) : *named;

    const v1::Code& code = process.code(static_cast<int>(source.code()));
    // A row keeps only its first op, so the filter must treat all of its ops alike.
    const bool passes =
        owner && !query.filter.empty() &&
        (matches(owner->name(), query.filter) || matches(owner->type(), query.filter));
    const Key key{owners.of(owner, !source.label().empty()),
                  passes,
                  code.file(),
                  code.symbol(),
                  query.by == kByLine ? std::string_view(code.source_file()) : "",
                  query.by == kByAddress ? code.address()
                  : query.by == kByLine  ? code.line()
                                         : 0};
    const auto [found, added] = row_indices.try_emplace(key, rows.size());
    if (added) {
      ReportRow& row = rows.emplace_back(process, std::string(std::get<0>(key).first));
      row.op = owner;
      row.type = std::get<0>(key).second;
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
