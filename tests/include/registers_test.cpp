// The header's register read, which is the same on x86-64 and arm64 but for one instruction.
#define OPSTAT_FAKE_REGISTERS
#include <linux/perf_event.h>
#include <opstat/detail/counters.h>

#include <array>
#include <functional>

#include "tests/catch.h"

namespace {

std::function<uint64_t(uint32_t)> registers;

// Two counters' pages, as the kernel lays them out.
struct Pages {
  Pages() {
    for (size_t i = 0; i < 2; ++i) {
      pages[i].cap_user_rdpmc = 1;
      pages[i].pmc_width = 48;
      pointers[i] = reinterpret_cast<const volatile opstat_counter_page_*>(&pages[i]);
    }
    pages[0].index = (1 << 30) + 2;  // Intel's fixed counter 1
    pages[1].index = 3;
  }
  bool read() { return opstat_read_by_register_(&group, reading.data()) != 0; }

  std::array<perf_event_mmap_page, 2> pages{};
  std::array<const volatile opstat_counter_page_*, 2> pointers{};
  opstat_group_ group{pointers.data(), 2, 0, 0, 0, -1};
  std::array<uint64_t, 4> reading{};
};

}  // namespace

static uint64_t opstat_read_register_(uint32_t number) { return registers(number); }

TEST_CASE("A count is the offset plus the register, sign-extended from its width") {
  Pages fake;
  fake.pages[0].offset = 116;
  fake.pages[1].offset = 5;
  fake.pages[1].pmc_width = 64;
  registers = [](uint32_t number) {
    return number == (1 << 30) + 1 ? 0xFFFFFFFFFFF0 : number == 2 ? uint64_t{1} << 50 : 0;
  };
  REQUIRE(fake.read());
  CHECK(fake.reading[2] == 100);
  CHECK(fake.reading[3] == (uint64_t{1} << 50) + 5);
}

TEST_CASE("A read that the kernel interrupts is made again") {
  Pages fake;
  int reads = 0;
  registers = [&](uint32_t) {
    if (++reads > 1) return 7;
    fake.pages[0].lock += 2;
    fake.pages[0].offset = 1000;
    return 999;
  };
  REQUIRE(fake.read());
  CHECK(fake.reading[2] == 1007);
}

TEST_CASE("No register is touched while access is off or the counter is multiplexed out") {
  Pages fake;
  fake.pages[0].index = 0;
  int reads = 0;
  registers = [&](uint32_t) { return ++reads; };
  CHECK_FALSE(fake.read());
  CHECK(reads == 0);
}

TEST_CASE("A group that has been multiplexed is left to read()") {
  Pages fake;
  for (auto& page : fake.pages) page.time_enabled = 10;
  registers = [](uint32_t) { return 0; };
  CHECK_FALSE(fake.read());
}
