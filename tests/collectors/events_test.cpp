#include <linux/perf_event.h>

#include "collectors/events/machine.h"
#include "collectors/perf/record.h"
#include "collectors/request/request.h"
#include "tests/catch.h"

namespace opstat::collectors {
namespace {

Result<std::vector<Event>> parse(std::string_view list) {
  return parse_events(list, Machine::discover(TEST_DATA "/machines/zen3"));
}

EventCode code_of(std::string_view name) { return parse(name).value().at(0).code; }

bool refused(std::string_view list, std::string_view words) {
  const auto events = parse(list);
  return !events && events.error().message.find(words) != std::string::npos;
}

}  // namespace

TEST_CASE("Events are encoded as perf encodes them") {
  CHECK(code_of("cpu-cycles:u") == EventCode{PERF_TYPE_HARDWARE, 0, 0});
  CHECK(code_of("l1-dcache-load-misses") == EventCode{PERF_TYPE_HW_CACHE, 0, 0x10000});
  CHECK(code_of("dTLB-stores") == EventCode{PERF_TYPE_HW_CACHE, 0, 0x103});
  CHECK(code_of("r1a8") == EventCode{PERF_TYPE_RAW, 0, 0x1a8});
  CHECK(code_of("cpu/event=0x165,umask=0x48,edge/u") == EventCode{4, 0, 0x100044865});
  CHECK(code_of("cpu/cache-misses/") == EventCode{4, 0, 0x964});
  CHECK(code_of("mem:0x1000/8:w") == EventCode{PERF_TYPE_BREAKPOINT, 2, 0, 0x1000, 8});
}

TEST_CASE("libpfm4 encodes its own names") {
  CHECK(code_of("perf::PERF_COUNT_SW_PAGE_FAULTS_MIN") == code_of("minor-faults"));
}

TEST_CASE("A list is split between events, not between terms") {
  const auto events =
      parse(" cpu/event=1,name=one/, cycles,,CYCLES,instructions/name=again/").value();
  REQUIRE(events.size() == 3);
  CHECK(events[0].name == "one");
  CHECK(events[2].name == "again");
  CHECK(events[2].generic_name == "instructions");
  CHECK(parse("").value().size() == 6);
}

TEST_CASE("A bad event is refused with its cause") {
  CHECK(refused("cycles,no-such", "'no-such'"));
  CHECK(refused("cylces", "Did you mean 'cycles'?"));
  CHECK(refused("L1-dcache-misses", "Did you mean 'L1-dcache-load-misses'?"));
  CHECK(refused("top-down", "Did you mean 'topdown'?"));
  CHECK(refused("cycles:pp", "no modifiers but"));
  CHECK(refused("task-clock:k", "includes system time"));
  CHECK(refused("mem:0x1000:w:k", "user mode only"));
  CHECK(refused("cpu/umask=0x100/", "does not fit"));
  CHECK(refused("cpu/speed=1/", "no term or event 'speed'"));
  CHECK(refused("amd_l3/event=1/", "no core PMU"));
  CHECK(refused("mem:here", "mem:ADDRESS"));
  CHECK(refused("cycles/name=a/,instructions/name=a/", "two different events"));
  CHECK(refused("r1,r2,r3,r4,r5,r6,r7,r8,r9,ra,rb,rc,rd,re,rf,r10,r11", "at most 16"));
}

TEST_CASE("A descriptor that a program gets counts one thread in user mode, and samples nothing") {
  perf_event_attr attr{};
  REQUIRE(fill_attr({.tid = 5, .with_children = 1, .code = code_of("cycles")}, {}, attr));
  CHECK((attr.exclude_kernel && attr.exclude_hv && attr.disabled));
  CHECK_FALSE((attr.inherit || attr.sample_type || attr.sample_period || attr.task || attr.mmap));
}

TEST_CASE("The broker refuses whatever could see beyond the thread") {
  perf_event_attr attr{};
  const std::array<uint32_t, 1> core_pmus{8};
  CHECK(fill_attr({.tid = 5, .code = {.type = 8}}, core_pmus, attr));
  CHECK_FALSE(fill_attr({.tid = 5, .code = {.type = 9}}, core_pmus, attr));
  CHECK_FALSE(fill_attr({.tid = 5, .code = {.type = PERF_TYPE_TRACEPOINT}}, core_pmus, attr));
  CHECK_FALSE(fill_attr({.tid = ~0U, .code = {}}, core_pmus, attr));  // every process on a CPU
  CHECK_FALSE(fill_attr({.tid = 0, .code = {}}, core_pmus, attr));    // the broker itself
}

TEST_CASE("A record of any length is read within its bounds") {
  for (const uint32_t type : {PERF_RECORD_SAMPLE, PERF_RECORD_COMM, PERF_RECORD_FORK,
                              PERF_RECORD_SWITCH, PERF_RECORD_MMAP2}) {
    for (size_t words = 1; words < 32; ++words) {
      std::vector<uint32_t> record(words, 7);
      record[0] = type;
      const auto parsed = parse_record(std::as_bytes(std::span(record)));
      REQUIRE((!parsed || (words >= 6 && parsed->pid == 7)));
    }
  }
}

}  // namespace opstat::collectors
