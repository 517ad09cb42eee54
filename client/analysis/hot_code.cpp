#include "client/analysis/hot_code.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "client/analysis/view.h"

namespace opstat::client {
namespace {

// From the outermost to the row's own.
std::vector<const v1::Op*> ops_of(const v1::Process& process, const v1::Row& row) {
  std::vector<const v1::Op*> ops;
  for (const uint32_t op : row.path()) ops.push_back(&op_at(process, op));
  if (row.has_op()) ops.push_back(&op_at(process, row.op()));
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

std::vector<Line> hot_code(const v1::Process& process, v1::Stage stage,
                           const ViewOptions& options) {
  using Key = std::tuple<const v1::Op*, bool, std::string_view, std::string_view, std::string_view,
                         uint64_t>;
  std::map<Key, size_t> places;
  std::vector<Line> lines;
  for (const v1::Row& row : process.rows()) {
    if (row.stage() != stage || row.breakdown() != v1::BREAKDOWN_CODE) continue;
    const std::vector<const v1::Op*> ops = ops_of(process, row);
    const auto named = std::find_if(ops.begin(), ops.end(),
                                    [&](const v1::Op* op) { return op->name() == options.op; });
    if (!options.op.empty() && named == ops.end()) continue;
    const v1::Op* owner = options.op.empty() ? owner_among(ops, options.code_by_layer) : *named;

    const v1::Code& code = process.code(static_cast<int>(row.code()));
    const bool unattributed = !row.label().empty();
    const Key key{owner,
                  unattributed,
                  code.file(),
                  code.symbol(),
                  options.by == "line" ? std::string_view(code.source_file()) : "",
                  options.by == "address" ? code.address()
                  : options.by == "line"  ? code.line()
                                          : 0};
    const auto [place, added] = places.try_emplace(key, lines.size());
    if (added) {
      Line& line = lines.emplace_back(process, owner          ? owner->name()
                                               : unattributed ? "(unattributed)"
                                                              : "(between ops)");
      line.op = owner;
      line.type = owner ? owner->type() : "";
      line.code = &code;
    }
    lines[place->second].add(Line(process, row));
  }
  for (const v1::Balance& balance : find_summary(process, stage)->balances()) {
    for (Line& line : lines) {
      std::optional<Sum>& sum = line.counts[balance.event()];
      if (sum && sum->error)
        sum->error = static_cast<uint64_t>(std::hypot(*sum->error, balance.code_error()));
    }
  }
  return lines;
}

std::string source_of(const v1::Code& code) {
  return code.line() ? fmt::format("{}:{}", code.source_file(), code.line()) : "";
}

}  // namespace opstat::client
