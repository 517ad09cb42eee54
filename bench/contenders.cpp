#include "contenders.h"

#include <linux/perf_event.h>
#include <opstat/opstat.h>
#include <unistd.h>
#ifdef HAVE_PAPI
#include <papi.h>
#endif

#include <array>
#include <cstdlib>

namespace {

constexpr const char* kRefused = "the kernel does not open its events";

template <typename Pair>
std::function<void()> round_of(Pair pair) {
  return [pair] {
    for (size_t i = 0; i < kPairs; ++i) pair(i);
  };
}

std::array<int, 2> open_group(bool hardware) {
  const uint32_t type = hardware ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE;
  using Configs = std::array<uint64_t, 2>;
  const Configs configs = hardware ? Configs{PERF_COUNT_HW_CPU_CYCLES, PERF_COUNT_HW_INSTRUCTIONS}
                                   : Configs{PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS};
  const int leader = open_event(type, configs[0], -1, true);
  return {leader, leader < 0 ? -1 : open_event(type, configs[1], leader, true)};
}

const std::array<int, 2>& shared_group(bool hardware) {
  static const std::array<int, 2> kGroup = open_group(hardware);
  return kGroup;
}

}  // namespace

int open_event(uint32_t type, uint64_t config, int leader, bool user_mode_only) {
  perf_event_attr attr{};
  attr.size = sizeof attr;
  attr.type = type;
  attr.config = config;
  attr.exclude_kernel = user_mode_only;
  attr.read_format = PERF_FORMAT_GROUP;
#ifdef __aarch64__
  if (type == PERF_TYPE_HARDWARE) attr.config1 = 2;  // asks for access by mrs
#endif
  return static_cast<int>(syscall(SYS_perf_event_open, &attr, 0, -1, leader, 0));
}

Contender two_timestamps() {
  static std::array<volatile uint64_t, 2 * kPairs> stamps;
  return {"Two timestamps with their stores", round_of([](size_t i) {
            stamps[2 * i] = opstat_cpu_ticks_();
            stamps[2 * i + 1] = opstat_cpu_ticks_();
          })};
}

Contender markers(const char* name) {
  return {name, round_of([op = opstat_define("empty", "")](size_t) {
            opstat_begin(op);
            opstat_end(op);
          })};
}

// As little as gives a right count: the page's lock, index, offset and width, and the register.
Contender register_reads() {
  const std::string name = "Two bare reads of both registers";
  static std::array<const volatile opstat_counter_page_*, 2> pages;
  static const opstat_group_ kGroup{pages.data(), 2, 0, 0, 0, -1};
  static std::array<uint64_t, 4> reading;
  for (size_t i = 0; i < 2; ++i) {
    pages[i] = static_cast<opstat_counter_page_*>(
        opstat_map_(nullptr, 1, PROT_READ, MAP_SHARED, shared_group(true)[i], 0));
    if (!pages[i]) return {name, {}, kRefused};
  }
  if (!opstat_read_by_register_(&kGroup, reading.data()))
    return {name, {}, "register access is off"};
  return {name, round_of([](size_t) {
            opstat_read_by_register_(&kGroup, reading.data());
            opstat_read_by_register_(&kGroup, reading.data());
          })};
}

Contender group_reads(bool hardware) {
  const std::string name = "Two group read()s";
  const auto [leader, member] = shared_group(hardware);
  if (member < 0) return {name, {}, kRefused};
  return {name, round_of([fd = leader](size_t) {
            std::array<uint64_t, 3> values{};
            for (int i = 0; i < 2; ++i) {
              if (read(fd, values.data(), sizeof values) < 0) std::abort();
            }
          })};
}

Contender papi_reads([[maybe_unused]] bool hardware) {
  const std::string name = "Two PAPI_reads";
#ifdef HAVE_PAPI
  int events = PAPI_NULL;
  if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT ||
      PAPI_create_eventset(&events) != PAPI_OK ||
      PAPI_add_named_event(events, hardware ? "perf::CYCLES" : "perf::TASK-CLOCK") != PAPI_OK ||
      PAPI_add_named_event(events, hardware ? "perf::INSTRUCTIONS" : "perf::PAGE-FAULTS") !=
          PAPI_OK ||
      PAPI_start(events) != PAPI_OK) {
    return {name, {}, "PAPI does not start on this CPU, or for this user"};
  }
  return {name, round_of([events](size_t) {
            std::array<long long, 2> values{};
            for (int i = 0; i < 2; ++i) {
              if (PAPI_read(events, values.data()) != PAPI_OK) std::abort();
            }
          })};
#else
  return {name, {}, "built without PAPI (libpapi-dev)"};
#endif
}
