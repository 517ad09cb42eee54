#include "collectors/events/cores.h"

#include <regex.h>
#include <nlohmann/json.hpp>

#include "os/text.h"

namespace opstat::collectors {
namespace {

constexpr const char* kTable =
#include "cores.json.inc"
    ;

std::vector<Core> read_table() {
  std::vector<Core> cores;
  for (const nlohmann::json& entry : nlohmann::json::parse(kTable)) {
    Core& core = cores.emplace_back();
    entry.at("name").get_to(core.name);
    entry.at("ids").get_to(core.ids);
    entry.at("cache_misses").get_to(core.cache_misses);
    entry.at("last_level").get_to(core.last_level);
    core.pmu = entry.value("pmu", "");
    if (entry.contains("top_down")) core.top_down = {entry["top_down"][0], entry["top_down"][1]};
    for (const auto& [name, event] : entry.at("events").items()) {
      core.events[name] = {os::parse_number(event[0].get<std::string>()).value(), event[1]};
    }
  }
  return cores;
}

bool matches(const std::string& pattern, const std::string& id) {
  regex_t compiled{};
  if (regcomp(&compiled, ("^" + pattern + "$").c_str(), REG_EXTENDED | REG_NOSUB) != 0)
    return false;
  const bool found = regexec(&compiled, id.c_str(), 0, nullptr, 0) == 0;
  regfree(&compiled);
  return found;
}

}  // namespace

const Core* find_core(const std::string& id, const std::string& pmu) {
  static const std::vector<Core> kCores = read_table();
  for (const Core& core : kCores) {
    for (const std::string& pattern : core.ids) {
      if ((core.pmu.empty() || core.pmu == pmu) && matches(pattern, id)) return &core;
    }
  }
  return nullptr;
}

}  // namespace opstat::collectors
