#include "collectors/events/cores.h"

#include <regex.h>
#include <nlohmann/json.hpp>

#include <algorithm>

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
      const nlohmann::json more = event.size() > 2 ? event[2] : nlohmann::json::object();
      core.events[name] = {os::parse_number(event[0].get<std::string>()).value(), event[1],
                           os::parse_number(more.value("config1", "0")).value(),
                           more.value("caveat", ""), more.value("ids", std::vector<std::string>())};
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

const Core::RawEvent* Core::find_event(std::string_view event, const std::string& id) const {
  const auto found = events.find(std::string(event));
  if (found == events.end()) return nullptr;
  const std::vector<std::string>& only = found->second.ids;
  const auto is_this_cpu = [&](const std::string& pattern) { return matches(pattern, id); };
  return only.empty() || std::ranges::any_of(only, is_this_cpu) ? &found->second : nullptr;
}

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
