#include "collectors/events/generic.h"

#include <linux/perf_event.h>

#include <array>

#include "os/text.h"

namespace opstat::collectors {
namespace {

struct Generic {
  std::string name;
  std::string_view alias;
  uint32_t type;
  uint64_t config;
};

std::vector<Generic> generic_events() {
  std::vector<Generic> events{
      {"cycles", "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
      {"instructions", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
      {"cache-references", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
      {"cache-misses", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
      {"branches", "branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
      {"branch-misses", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
      {"bus-cycles", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES},
      {"ref-cycles", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES},
      {"stalled-cycles-frontend", "idle-cycles-frontend", PERF_TYPE_HARDWARE,
       PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
      {"stalled-cycles-backend", "idle-cycles-backend", PERF_TYPE_HARDWARE,
       PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
      {"task-clock", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
      {"cpu-clock", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
      {"page-faults", "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
      {"minor-faults", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
      {"major-faults", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
      {"alignment-faults", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS},
      {"emulation-faults", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS},
      {"context-switches", "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
      {"cpu-migrations", "migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
  };
  // Both in the order of the kernel's numbers.
  constexpr std::array kCaches{"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"};
  constexpr std::array kAccesses{std::pair("loads", "load-misses"),
                                 std::pair("stores", "store-misses"),
                                 std::pair("prefetches", "prefetch-misses")};
  for (uint64_t cache = 0; cache < kCaches.size(); ++cache) {
    for (uint64_t access = 0; access < kAccesses.size(); ++access) {
      const auto [all, misses] = kAccesses[access];
      const uint64_t config = cache | access << 8;
      events.push_back({fmt::format("{}-{}", kCaches[cache], all), "", PERF_TYPE_HW_CACHE, config});
      events.push_back({fmt::format("{}-{}", kCaches[cache], misses), "", PERF_TYPE_HW_CACHE,
                        config | uint64_t{PERF_COUNT_HW_CACHE_RESULT_MISS} << 16});
    }
  }
  return events;
}

}  // namespace

std::vector<std::string> generic_event_names() {
  std::vector<std::string> names;
  for (const Generic& generic : generic_events()) names.push_back(generic.name);
  return names;
}

std::optional<Event> find_generic_event(std::string_view name) {
  static const std::vector<Generic> kEvents = generic_events();
  const std::string lower = os::lower_case(name);
  for (const Generic& generic : kEvents) {
    const bool by_alias = !generic.alias.empty() && lower == generic.alias;
    if (!by_alias && lower != os::lower_case(generic.name)) continue;
    Event event{by_alias ? lower : generic.name,
                generic.name,
                {.type = generic.type, .config = generic.config}};
    if (generic.name == "context-switches" || generic.name == "cpu-migrations") {
      event.unavailable = fmt::format("it happens in kernel mode; name {}:k", event.name);
    }
    return event;
  }
  return std::nullopt;
}

}  // namespace opstat::collectors
