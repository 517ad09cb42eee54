// The reasons of --tail that need hardware events, from made-up calls.
#include "client/model/tail/reason.h"
#include "tests/catch.h"

namespace opstat::client {
namespace {

struct MadeCall {
  double wall_us = 0;
  double cpu_us = 0;
  double instructions = 0;
  double misses = 0;
  double faults = 0;
  double error = 0;  // of the instructions and misses, as a share
};

v1::Tail::Reason reason_beside_median(const MadeCall& slow) {
  v1::Process process;
  for (const char* name : {"task-clock", "instructions", "cache-misses", "page-faults"}) {
    v1::Event& event = *process.add_events();
    event.set_generic_name(name);
    event.set_available(true);
  }
  const auto calls_of = [](const MadeCall& made) {
    v1::Tail::Calls calls;
    calls.set_wall_ns(1000 * made.wall_us);
    calls.set_off_cpu_ns(1000 * (made.wall_us - made.cpu_us));
    for (uint32_t event = 0;
         const double value : {1000 * made.cpu_us, made.instructions, made.misses, made.faults}) {
      v1::Tail::Mean& mean = *calls.add_counts();
      mean.set_value(value);
      if (event == 1 || event == 2) mean.set_error(made.error * value);
      mean.set_event(event++);
    }
    return calls;
  };
  return reason_for(calls_of(slow), calls_of({1000, 1000, 4e6, 2000, 10}), KnownEvents(process));
}

TEST_CASE("a slow call's reason is what grew, and by enough to explain its time") {
  CHECK(reason_beside_median({3000, 3000, 4e6, 30'000, 10}) == v1::Tail::REASON_CACHE_MISSES);
  CHECK(reason_beside_median({3000, 3000, 4e6, 30'000, 1500}) == v1::Tail::REASON_PAGE_FAULTS);
  CHECK(reason_beside_median({3000, 1100, 4e6, 30'000, 10}) == v1::Tail::REASON_OFF_CPU);
  // Three times the input has three times the misses and the faults too.
  CHECK(reason_beside_median({3000, 3000, 12e6, 6000, 30}) == v1::Tail::REASON_MORE_WORK);
}

TEST_CASE("without evidence, a slow call's reason is unknown") {
  CHECK(reason_beside_median({1150, 1150, 4.6e6, 2000, 10}) == v1::Tail::REASON_UNKNOWN);
  CHECK(reason_beside_median({3000, 3000, 4e6, 2000, 10}) == v1::Tail::REASON_UNKNOWN);
  CHECK(reason_beside_median({3000, 3000, 4.2e6, 4000, 20}) == v1::Tail::REASON_UNKNOWN);
  CHECK(reason_beside_median({3000, 3000, 12e6, 30'000, 10, 0.9}) == v1::Tail::REASON_UNKNOWN);
}

}  // namespace
}  // namespace opstat::client
