#include "profile/aggregate/stand_ins.h"

#include <utility>

namespace opstat::profile {

void StandIns::replace(uint8_t series, std::optional<PhaseLogs> calls) {
  constexpr size_t kEntriesInCell = 4;
  StandIn& stand_in = series_[series];
  flush(stand_in);
  stand_in = {.calls = std::nullopt, .lease = nullptr, .owed = stand_in.owed};
  if (!calls) return;
  size_t entries = 0;
  for (const auto& [phase, log] : *calls) entries += log.size();
  size_t all = entries;
  for (const auto& [number, each] : series_) all += each.entries;
  if (all > kMostEntries) return;
  if (*budget_) stand_in.lease = (*budget_)(entries / kEntriesInCell);
  if (*budget_ && !stand_in.lease) return;
  stand_in.calls = std::move(calls);
  stand_in.entries = entries;
  stand_in.counted = 1;
  flush(stand_in, true);
}

void StandIns::flush(StandIn& stand_in, bool is_late) const {
  if (!stand_in.calls || stand_in.owed == 0) return;
  add_(*stand_in.calls, stand_in.counted, stand_in.owed, is_late);
  stand_in.counted += std::exchange(stand_in.owed, 0);
}

void StandIns::flush() {
  for (auto& [number, stand_in] : series_) flush(stand_in);
}

void StandIns::finish() {
  flush();
  std::erase_if(series_, [](const auto& entry) { return entry.second.calls.has_value(); });
}

uint64_t StandIns::lacking() const {
  uint64_t inferences = 0;
  for (const auto& [number, stand_in] : series_) inferences += stand_in.calls ? 0 : stand_in.owed;
  return inferences;
}

}  // namespace opstat::profile
