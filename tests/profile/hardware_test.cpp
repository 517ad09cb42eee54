// Counters that are multiplexed, take turns or are sampled, and the markers' own cost.
#include "tests/catch.h"
#include "tests/profile/script.h"

namespace opstat::profile {
namespace {

void run(Script& script, uint64_t count, uint64_t enabled, uint64_t running) {
  Reading& reading = script.reading(1);
  reading.values[kCounter] += count;
  reading.enabled_ns[kCounter] += enabled;
  reading.running_ns[kCounter] += running;
}

void call(Script& script, const char* name, uint64_t count, uint64_t enabled, uint64_t running) {
  script.begin(1, name);
  run(script, count, enabled, running);
  script.end(1, name);
}

v1::Count counter_of(const v1::Process& report, const char* name) {
  return count_of(row_of(report, name), kCounter);
}

}  // namespace

TEST_CASE("A call that ran for half its time is doubled, and one that never ran has no value") {
  Script script;
  call(script, "half", 100, 10, 5);
  call(script, "never", 0, 10, 0);
  call(script, "whole", 7, 10, 10);
  const v1::Process report = script.report();
  CHECK(counter_of(report, "half").self() == 200);
  CHECK(counter_of(report, "half").method() == v1::METHOD_SCALED);
  CHECK_FALSE(counter_of(report, "half").has_error());
  CHECK(row_of(report, "never").counts_size() == 2);
  CHECK(counter_of(report, "whole").method() == v1::METHOD_EXACT);
  CHECK(balance_of(report, kCounter).method() == v1::METHOD_SCALED);
}

TEST_CASE("The calls in which an event had its turn stand for the others") {
  Script script;
  for (int turn = 0; turn < 6; ++turn) {
    script.reading(1).events = turn % 3 == 0 ? bit(kCounter) : 0;
    script.mark(1, Kind::kReading);
    call(script, "op", turn % 3 == 0 ? 50 : 0, 10, 10);
  }
  const v1::Process report = script.report();
  CHECK(counter_of(report, "op").self() == 300);
  CHECK(counter_of(report, "op").method() == v1::METHOD_SCALED);
}

TEST_CASE(
    "A parent that scales to less than its child has an uncertain self, never a negative one") {
  Script script;
  script.begin(1, "parent");  // as a whole: 50 in 10 of 18, which is 90
  run(script, 0, 8, 0);
  script.begin(1, "child");
  run(script, 50, 10, 5);
  script.end(1, "child");
  script.end(1, "parent");
  const v1::Process report = script.report();
  CHECK(counts_of(report, "child", kCounter) == Triple{100, 100, 0});
  CHECK(counter_of(report, "parent").self() == 0);
  CHECK(counter_of(report, "parent").total() >= 99);  // within rounding
  CHECK(counter_of(report, "parent").partial_calls() == 1);
  CHECK(counter_of(report, "parent").method() == v1::METHOD_SCALED);
}

TEST_CASE("A caller's help for its own call, and a worker's scaled samples, are scaled only once") {
  Script script;
  script.profile.timeline().sample_stream(9).push({0, 9, Kind::kSample, kCounter, 1, 1000});
  run(script, 3, 10, 5);
  script.begin(1, "op");
  script.mark(1, Kind::kTicket, 1);
  script.mark(1, Kind::kHelpBegin, 1);
  run(script, 100, 10, 5);
  script.mark(1, Kind::kHelpEnd, 1);
  run(script, 10, 10, 5);
  script.end(1, "op");
  const v1::Process report = script.report();
  CHECK(counter_of(report, "op").self() == 220);
  CHECK(balance_of(report, kCounter).outside_ops() == 1000 + 6);
}

TEST_CASE("Times from the register page are not used for scaling") {
  Script script;
  script.reading(1).stale_times = true;
  call(script, "op", 100, 10, 5);
  const v1::Count count = counter_of(script.report(), "op");
  CHECK(count.self() == 100);
  CHECK(count.partial_calls() == 1);
}

TEST_CASE("What an empty call counts is moved from calls and their parents to outside_ops") {
  Script script;
  for (const uint64_t count : {0U, 900U, 30U, 30U, 31U, 30U}) {
    run(script, count, 1, 1);
    script.mark(1, Kind::kTrial);
  }
  script.mark(1, Kind::kReading);
  const uint64_t in_trials = balance_of(script.report(), kCounter).marker_overhead();
  script.begin(1, "outer");
  run(script, 30 + 5, 1, 1);
  call(script, "inner", 30 + 100, 1, 1);
  run(script, 29, 1, 1);
  script.end(1, "outer");
  const v1::Process report = script.report();
  CHECK(counts_of(report, "outer", kCounter) == Triple{5, 105, 0});
  CHECK(balance_of(report, kCounter).marker_overhead() - in_trials == 30 + 30 + 29);
  CHECK(balance_of(report, kCounter).outside_ops() ==
        balance_of(report, kCounter).marker_overhead());
}

TEST_CASE("A worker's samples reach the op with an error; if none come, nothing passes for 0") {
  for (const bool delivered : {true, false}) {
    Script script;
    Timeline::Stream& samples = script.profile.timeline().sample_stream(9);
    samples.push({0, 9, Kind::kSampling, bit(kCounter), bit(kCounter)});
    script.record(9, Kind::kSwitchIn);
    script.begin(1, "op");
    for (int i = 0; i < 99 && delivered; ++i)
      samples.push({++script.now, 9, Kind::kSample, kCounter, 0, 1000});
    script.end(1, "op");
    Counts counters;
    counters[kCounter] = 99'000;
    script.profile.set_counters(counters);
    script.context.badly_sampled = delivered ? 0 : bit(kCounter);
    const v1::Process report = script.report();
    CHECK(row_of(report, "op").counts_size() == (delivered ? 3 : 2));
    CHECK(balance_of(report, kCounter).unattributed() == (delivered ? 0 : 99'000));
    if (!delivered) continue;
    CHECK(counts_of(report, "op", kCounter) == Triple{99'000, 99'000, 99'000});
    CHECK(counter_of(report, "op").method() == v1::METHOD_SAMPLED);
    // 1.96 times the root of 99 * 1000 * 999, and 1000 squared for one more sample.
    CHECK(counter_of(report, "op").error() == 19'591);
  }
}

}  // namespace opstat::profile
