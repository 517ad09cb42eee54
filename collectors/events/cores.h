// The kinds of core that opstat knows, from cores.json. docs/events.md describes that file.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace opstat::collectors {

struct TopDown {
  std::string formula;  // empty if there is none
  uint32_t width = 0;
};

struct Core {
  struct RawEvent {
    uint64_t config = 0;
    std::string name;  // its maker's
    uint64_t config1 = 0;
    std::string caveat{};            // what it leaves out, or depends on
    std::vector<std::string> ids{};  // if only some of the core's CPUs have it
  };

  // Null if the CPU with that id lacks it.
  const RawEvent* find_event(std::string_view event, const std::string& id) const;

  std::string name;
  std::vector<std::string> ids;  // regular expressions
  std::string pmu;               // where one CPU has several kinds under one id
  std::string cache_misses;      // the level at which the generic event misses
  std::string last_level;        // and llc-misses
  TopDown top_down;
  std::map<std::string, RawEvent> events;  // by opstat's names
};

// `id` is as the kernel's lists have it, "GenuineIntel-6-8F", or the low half of Arm's MIDR_EL1.
const Core* find_core(const std::string& id, const std::string& pmu);

}  // namespace opstat::collectors
