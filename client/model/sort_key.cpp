#include "client/model/sort_key.h"

#include <algorithm>

#include "os/text.h"

namespace opstat::client {

const std::vector<SortKey>& sort_keys() {
  static const std::vector<SortKey> kKeys = [] {
    using Kind = SortKey::Kind;
    std::vector<SortKey> keys{
        {Kind::kName, "name"}, {Kind::kCalls, "calls"}, {Kind::kWall, "wall"}, {Kind::kCpu, "cpu"}};
    for (const CallTime& time : kCallTimes) keys.push_back(SortKey::of(time));
    for (const Metric& metric : all_metrics()) keys.push_back(SortKey::of(metric));
    return keys;
  }();
  return kKeys;
}

std::string sort_key_names() {
  std::string names;
  for (const SortKey& key : sort_keys()) names += (names.empty() ? "" : ", ") + key.name;
  return names;
}

SortKey SortKey::parse(std::string_view word) {
  const auto found = std::ranges::find(sort_keys(), os::lower_case(os::trim(word)), &SortKey::name);
  return found == sort_keys().end() ? SortKey{Kind::kEvent, std::string(os::trim(word))} : *found;
}

SortKey SortKey::of(Kind kind) { return *std::ranges::find(sort_keys(), kind, &SortKey::kind); }

}  // namespace opstat::client
