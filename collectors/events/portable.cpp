#include "collectors/events/portable.h"

#include <fmt/format.h>
#include <linux/perf_event.h>

#include <algorithm>
#include <array>

#include "collectors/events/generic.h"
#include "os/text.h"

namespace opstat::collectors {
namespace {

struct Portable {
  std::string_view name;
  std::string_view generic;  // stands in on a CPU that the table lacks
  std::string_view level;
  std::string_view meaning;
  uint32_t scale = 1;
  std::string_view if_lacking =
      "opstat knows no such event for this CPU; name a raw one, or one of libpfm4's";
};

constexpr uint32_t kLineBytes = 64;  // on every core that has a code for dram-bytes

constexpr std::array<Portable, 14> kPortable{{
    {"l1d-misses", "L1-dcache-load-misses", "L1D", "L1D misses"},
    {"l2-misses", "", "L2", "L2 misses"},
    {"llc-misses", "LLC-load-misses", "LL", "last-level misses"},
    {"dram-bytes", "", "", "bytes read from DRAM", kLineBytes,
     "opstat knows no event of this CPU that counts a thread's reads from DRAM with the "
     "prefetchers'; llc-misses counts a part of them"},
    {"dtlb-misses", "dTLB-load-misses", "", "data TLB misses"},
    {"itlb-misses", "iTLB-load-misses", "", "instruction TLB misses"},
    {"td-slots", "", "", "issue slots"},
    {"td-frontend", "stalled-cycles-frontend", "", "front-end stalls"},
    {"td-backend", "stalled-cycles-backend", "", "back-end stalls"},
    {"td-issued", "", "", "micro-ops issued"},
    {"td-retired", "", "", "micro-ops retired"},
    {"td-recovery", "", "", "cycles of recovery"},
    {"td-dropped", "", "", "micro-ops dropped"},
    {"td-clears", "", "", "pipeline clears"},
}};

constexpr std::array<std::string_view, 4> kSets{"cache", "tlb", "branch", "topdown"};

std::optional<EventCode> generic_code(const Event& event, const CoreKind& kind, bool hybrid) {
  EventCode code = event.code;
  if (!hybrid || !code.is_hardware()) return code;
  if (!kind.arm) {
    code.config |= uint64_t{kind.pmu.type} << 32;
    return code;
  }
  // On Linux 6.1, only an architectural number can be aimed at one of Arm's PMUs.
  const std::map<std::string_view, uint64_t> numbers{{"cycles", 0x11},
                                                     {"instructions", 0x08},
                                                     {"cache-references", 0x04},
                                                     {"cache-misses", 0x03},
                                                     {"branches", 0x21},
                                                     {"branch-misses", 0x10},
                                                     {"L1-dcache-loads", 0x04},
                                                     {"L1-dcache-load-misses", 0x03},
                                                     {"LLC-load-misses", 0x37},
                                                     {"dTLB-load-misses", 0x05},
                                                     {"iTLB-load-misses", 0x02},
                                                     {"L1-icache-load-misses", 0x01},
                                                     {"stalled-cycles-frontend", 0x23},
                                                     {"stalled-cycles-backend", 0x24}};
  const auto found = numbers.find(event.generic_name);
  if (found == numbers.end()) return std::nullopt;
  return EventCode{.type = kind.pmu.type, .config = found->second};
}

// What the kernel makes of cache-misses and cache-references differs by maker.
void explain_cache_event(const CoreKind& kind, Event& event) {
  const bool misses = event.generic_name == "cache-misses";
  if (!misses && event.generic_name != "cache-references") return;
  const std::string level = kind.core ? kind.core->cache_misses : kind.arm ? "L1D" : "";
  if (misses) event.level = level;
  // On Zen the accesses (0xff60) include the L2 prefetcher's, and the misses (0x964) do not.
  const char* prefetches = level != "L2" ? ""
                           : misses      ? ", without the prefetcher's"
                                         : ", the prefetcher's included";
  event.meaning = level.empty()
                      ? "at a cache level that opstat does not know for this CPU"
                      : fmt::format("{} {}{}", level, misses ? "misses" : "accesses", prefetches);
}

Event resolve_generic(Event event, const Machine& machine) {
  for (const CoreKind& kind : machine.kinds)
    event.codes.push_back(generic_code(event, kind, machine.hybrid()));
  explain_cache_event(machine.kinds.front(), event);
  return event;
}

// A core with a top-down formula lists every event that the formula takes. What the generic stall
// events count there may differ from one kernel to the next.
bool may_use_generic(const Portable& portable, const Machine& machine) {
  const auto has_formula = [](const CoreKind& kind) {
    return kind.core && !kind.core->top_down.formula.empty();
  };
  return !portable.generic.empty() &&
         !(portable.name.starts_with("td-") && std::ranges::any_of(machine.kinds, has_formula));
}

Event resolve_portable(const Portable& portable, const Machine& machine) {
  Event event;
  event.code.type = PERF_TYPE_RAW;
  std::vector<std::string> makers_names;
  std::string caveat;
  event.level = portable.level;
  for (const CoreKind& kind : machine.kinds) {
    event.codes.emplace_back();
    const Core::RawEvent* raw = kind.core ? kind.core->find_event(portable.name, kind.id) : nullptr;
    if (!raw) continue;
    event.codes.back() = event.code = {.type = kind.pmu.type,
                                       .config = raw->config,
                                       .config1 = raw->config1,
                                       .scale = portable.scale};
    if (makers_names.empty() || makers_names.back() != raw->name) makers_names.push_back(raw->name);
    if (!raw->caveat.empty()) caveat = ", " + raw->caveat;
    if (portable.level == "LL") event.level = kind.core->last_level;
  }
  if (makers_names.empty() && may_use_generic(portable, machine)) {
    event = resolve_generic(find_generic_event(portable.generic).value(), machine);
    event.level = portable.level;
    makers_names.push_back(fmt::format("perf's {}", portable.generic));
  }
  event.name = event.generic_name = portable.name;
  if (makers_names.empty()) {
    event.unavailable = portable.if_lacking;
    return event;
  }
  // AMD's L3 has no counter for a thread, so there it is what comes from beyond the L3.
  event.meaning =
      fmt::format("{}{} ({})", event.level == "DRAM" ? "fills from DRAM" : portable.meaning, caveat,
                  fmt::join(makers_names, ", "));
  return event;
}

}  // namespace

std::optional<Event> find_named_event(std::string_view name, const Machine& machine) {
  const auto generic = find_generic_event(name);
  const Core* core = machine.kinds.front().core;
  const bool stands_in =
      generic && generic->name == "LLC-load-misses" && core && core->last_level == "DRAM";
  if (generic && !stands_in) return resolve_generic(*generic, machine);

  const std::string wanted = stands_in ? "llc-misses" : os::lower_case(name);
  for (const Portable& portable : kPortable) {
    if (portable.name != wanted) continue;
    Event event = resolve_portable(portable, machine);
    if (stands_in) event.name = generic->name;
    return event;
  }
  return std::nullopt;
}

std::vector<std::string> find_set(std::string_view name, const Machine& machine) {
  const std::string set = os::lower_case(name);
  if (std::count(kSets.begin(), kSets.end(), set) == 0) return {};
  std::vector<std::string> names{"cycles", "instructions"};
  if (set == "cache") {
    names.insert(names.end(), {"l1d-misses", "l2-misses", "llc-misses"});
    // Some CPUs have no generic last-level event, but all have this one.
    if (!machine.kinds.front().core) names[3] = "cache-misses";
  }
  if (set == "tlb") names.insert(names.end(), {"dtlb-misses", "itlb-misses"});
  if (set == "branch") names.insert(names.end(), {"branches", "branch-misses"});
  for (const Portable& portable : kPortable) {
    if (set == "topdown" && portable.name.starts_with("td-") &&
        !resolve_portable(portable, machine).unavailable) {
      names.emplace_back(portable.name);
    }
  }
  names.emplace_back("task-clock");
  return names;
}

std::vector<std::string> known_names() {
  std::vector<std::string> names(kSets.begin(), kSets.end());
  for (const Portable& portable : kPortable) names.emplace_back(portable.name);
  const std::vector<std::string> generic = generic_event_names();
  names.insert(names.end(), generic.begin(), generic.end());
  return names;
}

}  // namespace opstat::collectors
