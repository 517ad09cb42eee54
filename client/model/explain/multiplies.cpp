#include "client/model/explain/multiplies.h"

#include "client/model/known_events.h"

namespace opstat::client {
namespace {

constexpr std::pair<std::string_view, std::string_view> kUnread{"unknown", ""};

}  // namespace

void add_multiplies(const v1::Process& process, const RowSet& rows) {
  const std::optional<size_t> cpu_time = KnownEvents(process).cpu_time;
  std::map<v1::Row*, Multiplies> sums;
  for (const v1::Row* place : rows.by_code) {
    const uint64_t cpu_ns = count_in(*place, cpu_time).self();
    if (cpu_ns == 0) continue;
    const v1::Code& code = process.code(static_cast<int>(place->code()));
    const auto add_to = [&](const auto& by_key, const auto& key) {
      if (const auto found = by_key.find(key); found != by_key.end())
        sums[found->second]
            [code.decoded() ? decltype(kUnread){code.isa(), code.type()} : kUnread] += cpu_ns;
    };
    add_to(rows.by_path, op_path_of(*place));
    add_to(rows.by_op, place->op());
  }
  for (auto& [row, kinds] : sums) {
    // A spin loop has no multiplications.
    kinds[{}] = profile::minus_or_zero(kinds[{}], count_in(*row, cpu_time).waiting());
    for (const auto& [kind, cpu_ns] : kinds) {
      v1::Multiplies& added = *row->add_multiplies();
      added.set_isa(std::string(kind.first));
      added.set_type(std::string(kind.second));
      added.set_cpu_ns(cpu_ns);
    }
  }
}

std::optional<Isa> isa_of(const Multiplies& multiplies) {
  Isa most;
  for (const auto& [kind, cpu_ns] : multiplies) {
    if (!kind.first.empty() && cpu_ns > most.cpu_ns) most = {kind.first, kind.second, 0, cpu_ns};
  }
  if (most.type.empty()) return std::nullopt;
  most.share = static_cast<double>(most.cpu_ns) / static_cast<double>(sampled_ns(multiplies));
  return most;
}

uint64_t unread_ns(const Multiplies& multiplies) {
  const auto found = multiplies.find(kUnread);
  return found == multiplies.end() ? 0 : found->second;
}

uint64_t sampled_ns(const Multiplies& multiplies) {
  uint64_t all = 0;
  for (const auto& [kind, cpu_ns] : multiplies) all += cpu_ns;
  return all;
}

}  // namespace opstat::client
