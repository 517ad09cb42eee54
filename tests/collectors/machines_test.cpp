// CPUs that cannot be had here: their sysfs trees are fixtures, and their PMUs are fakes.
#include <linux/perf_event.h>

#include "collectors/events/groups.h"
#include "collectors/events/machine.h"
#include "collectors/request/request.h"
#include "tests/catch.h"

namespace opstat::collectors {
namespace {

using Configs = std::vector<uint64_t>;
constexpr uint64_t kNone = ~uint64_t{0};

std::vector<Event> events_on(const std::string& machine, std::string_view list) {
  return parse_events(list, Machine::discover(TEST_DATA "/machines/" + machine)).value();
}

// For each kind of core, with the PMU's type in front.
Configs configs(const std::string& machine, std::string_view name) {
  Configs all;
  const Event event = events_on(machine, name).at(0);
  for (const auto& code : event.codes)
    all.push_back(code ? uint64_t{code->type} << 56 | code->config : kNone);
  return all;
}

std::string names(const std::vector<Event>& events, const std::vector<size_t>& indices) {
  std::string text;
  for (const size_t index : indices) text += (text.empty() ? "" : ",") + events[index].name;
  return text;
}

// A PMU that opens so many events together, and runs so many.
GroupPlan plan_for(std::vector<Event>& events, size_t opens, size_t runs) {
  return GroupPlan::make(events, (1U << events.size()) - 1,
                         [=](size_t, std::span<const EventCode> codes) -> Result<> {
                           if (codes.size() > opens) return fail(Error{"too many", EINVAL});
                           if (codes.size() > runs) return fail(Error{"never runs", EBUSY});
                           return {};
                         });
}

}  // namespace

TEST_CASE("Each CPU says which level its cache misses are") {
  CHECK(events_on("alder-lake", "cache-misses")[0].level == "L3");
  CHECK(events_on("sapphire-rapids", "cache-misses")[0].level == "L3");
  CHECK(events_on("zen3", "cache-misses")[0].level == "L2");
  CHECK(events_on("zen5", "cache-misses")[0].level == "L2");
  CHECK(events_on("neoverse-v1", "cache-misses")[0].level == "L1D");
  CHECK(events_on("big-little", "cache-misses")[0].level == "L1D");
  CHECK(events_on("unknown", "cache-misses")[0].meaning.find("does not know") != std::string::npos);
}

TEST_CASE("On Zen the prefetcher's part is in the references and not in the misses") {
  const auto events = events_on("zen3", "cache-references,cache-misses");
  CHECK(events[0].meaning == "L2 accesses, the prefetcher's included");
  CHECK(events[1].meaning == "L2 misses, without the prefetcher's");
  CHECK(events_on("sapphire-rapids", "cache-references")[0].meaning == "L3 accesses");
}

TEST_CASE("Top-down on Zen 3 is the front end alone, by its raw event") {
  CHECK(names(events_on("zen3", "topdown"), {0, 1, 2, 3}) ==
        "cycles,instructions,td-frontend,task-clock");
  CHECK(configs("zen3", "td-frontend") == Configs{0x04000000000000a9});
  CHECK(events_on("zen3", "td-backend")[0].unavailable.has_value());
  CHECK(configs("unknown", "td-backend") == Configs{PERF_COUNT_HW_STALLED_CYCLES_BACKEND});
}

TEST_CASE("Last-level misses on Zen are the core's own event that stands for them, named") {
  const Event zen3 = events_on("zen3", "LLC-load-misses")[0];
  CHECK(zen3.name == "LLC-load-misses");
  CHECK(zen3.meaning == "fills from DRAM (ls_any_fills_from_sys.mem_io_*)");
  CHECK(configs("zen3", "LLC-load-misses") == Configs{0x0400000000004844});
  CHECK(configs("zen5", "llc-misses") == Configs{0x0400000100004865});
}

TEST_CASE("Only a CPU whose event has the prefetchers' reads has dram-bytes") {
  const Event rapids = events_on("sapphire-rapids", "dram-bytes")[0];
  CHECK(rapids.meaning ==
        "bytes read from DRAM, without prefetches into the L3 (OCR.READS_TO_CORE.DRAM)");
  perf_event_attr attr{};
  REQUIRE(fill_attr({.tid = 1, .code = rapids.code}, {}, attr).has_value());
  CHECK(Configs{attr.config, attr.config1, attr.config2} == Configs{0x12a, 0x73c004477, 0});
  CHECK(configs("zen5", "dram-bytes") == Configs{0x0400000100004865});
  CHECK(configs("neoverse-v1", "dram-bytes") == Configs{0x0800000000000037});
  for (const char* machine : {"zen3", "alder-lake", "big-little", "unknown"})
    CHECK(events_on(machine, "dram-bytes")[0].unavailable.value_or("").ends_with("part of them"));
  const Core* ice_lake = find_core("GenuineIntel-6-6A", "cpu");
  CHECK(ice_lake->find_event("dram-bytes", "GenuineIntel-6-6A") != nullptr);
  CHECK(ice_lake->find_event("dram-bytes", "GenuineIntel-6-7E") == nullptr);
}

TEST_CASE("A reading of dram-bytes is in bytes, under any name and in any mode") {
  auto events = events_on("zen5", "llc-misses,dram-bytes,dram-bytes/name=again/,dram-bytes:uk");
  profile::Reading reading;
  plan_for(events, 4, 4).join(std::vector<uint64_t>{10, 10, 5, 5, 5, 5}, 0, reading);
  CHECK(Configs(reading.values.begin(), reading.values.begin() + 4) == Configs{5, 320, 320, 320});
}

TEST_CASE("Sets are resolved for the CPU at hand") {
  const auto set = [](const char* machine, const char* name) {
    std::string text;
    for (const Event& event : events_on(machine, name))
      text += !event.unavailable ? event.name + " " : "? ";
    return text;
  };
  CHECK(set("sapphire-rapids", "Cache") ==
        "cycles instructions l1d-misses l2-misses llc-misses task-clock ");
  CHECK(set("sapphire-rapids", "topdown") ==
        "cycles instructions td-slots td-frontend td-backend td-retired td-dropped task-clock ");
  CHECK(set("neoverse-v1", "topdown") ==
        "cycles instructions td-frontend td-backend td-issued td-retired task-clock ");
  CHECK(set("zen5", "tlb,branch") ==
        "cycles instructions dtlb-misses itlb-misses task-clock branches branch-misses ");
  CHECK(set("unknown", "cache") ==
        "cycles instructions l1d-misses cache-misses llc-misses task-clock ");
  CHECK(configs("sapphire-rapids", "td-backend") == Configs{0x04000000000002a4});
  CHECK(configs("neoverse-v1", "l2-misses") == Configs{0x0800000000000017});
  CHECK(configs("unknown", "l1d-misses") == Configs{uint64_t{PERF_TYPE_HW_CACHE} << 56 | 0x10000});
}

TEST_CASE("On a hybrid CPU each kind of core gets its own code") {
  CHECK(configs("alder-lake", "instructions") == Configs{0x0000000400000001, 0x0000000a00000001});
  CHECK(configs("alder-lake", "dtlb-misses") == Configs{0x0400000000000e12, 0x0a00000000000e08});
  CHECK(configs("alder-lake", "td-slots") == Configs{0x04000000000001a4, kNone});
  CHECK(configs("alder-lake", "cpu_atom/event=0x71/") == Configs{kNone, 0x0a00000000000071});
  CHECK(configs("big-little", "cycles") == Configs{0x0800000000000011, 0x0900000000000011});
  CHECK(configs("big-little", "r17") == Configs{0x0800000000000017, 0x0900000000000017});
}

TEST_CASE("A thread that moves from a P core to an E core has both parts summed, neither scaled") {
  auto events = events_on("alder-lake", "instructions,minor-faults,td-slots");
  const GroupPlan plan = plan_for(events, 8, 8);
  REQUIRE(plan.groups.size() == 3);
  CHECK(plan.on_some_kinds == 0b100);
  CHECK(plan.turns == 0);
  profile::Reading reading;
  plan.join(std::vector<uint64_t>{10, 10, 2, /* P */ 10, 4, 400, 9, /* E */ 10, 6, 300}, 0,
            reading);
  CHECK(reading.values[0] == 700);
  CHECK(reading.running_ns[0] == reading.enabled_ns[0]);
  CHECK(reading.values[1] == 2);
}

TEST_CASE("Too many events take turns, with each ratio in one") {
  auto events = events_on(
      "zen3",
      "branches,cycles,cache-misses,minor-faults,branch-misses,instructions,cache-references");
  const GroupPlan plan = plan_for(events, 4, 4);
  REQUIRE(plan.groups.size() == 3);
  CHECK(names(events, plan.groups[0].events) == "minor-faults");
  CHECK(names(events, plan.groups[1].events) ==
        "cycles,cache-misses,instructions,cache-references");
  CHECK(names(events, plan.groups[2].events) == "branches,branch-misses");
  CHECK(plan.reading_words(2) == 3 + 4);
}

TEST_CASE("Top-down events share a turn with the count that their shares are of") {
  const auto turns = [](const char* machine, size_t counters) {
    auto events = events_on(machine, "topdown");
    std::vector<std::string> all;
    for (const GroupSpec& group : plan_for(events, counters, counters).groups) {
      if (group.turn) all.push_back(names(events, group.events));
    }
    return all;
  };
  using Turns = std::vector<std::string>;
  // The watchdog has one of Zen's six counters.
  CHECK(turns("zen5", 5) ==
        Turns{"cycles,td-frontend,td-backend,td-issued,td-retired", "instructions"});
  CHECK(turns("zen5", 4) ==
        Turns{"td-frontend,td-backend,td-issued,td-retired", "cycles,instructions"});
  CHECK(turns("zen5", 3) ==
        Turns{"cycles,instructions,td-frontend", "td-backend,td-issued,td-retired"});
  CHECK(turns("sapphire-rapids", 6) ==
        Turns{"td-slots,td-frontend,td-backend,td-retired,td-dropped", "cycles,instructions"});
}

TEST_CASE(
    "A group that the watchdog keeps from running is split, and one event that cannot is "
    "unavailable") {
  auto events = events_on("sapphire-rapids", "cycles,instructions,cache-references,cache-misses");
  const GroupPlan split = plan_for(events, 4, 3);
  CHECK(split.turns == 2);
  CHECK(plan_for(events, 4, 0).groups.empty());
  CHECK(events[0].unavailable.value() == "never runs");
}

}  // namespace opstat::collectors
