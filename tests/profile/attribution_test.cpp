#include "tests/catch.h"
#include "tests/profile/script.h"

namespace opstat::profile {

TEST_CASE("A worker is unattributed while several threads have calls open") {
  Script script;
  script.work(9, 1);
  script.begin(1, "a");
  script.work(9, 10);
  script.begin(2, "b");
  script.work(9, 100);
  script.end(1, "a");
  script.work(9, 1000);
  script.end(2, "b");
  const v1::Process report = script.report();
  CHECK(counts_of(report, "a", kFaults) == Triple{10, 10, 10});
  CHECK(counts_of(report, "b", kFaults) == Triple{1000, 1000, 1000});
  CHECK(balance_of(report, kFaults).outside_ops() == 1);
  CHECK(balance_of(report, kFaults).unattributed() == 100);
}

TEST_CASE("A thread that is known to mark is nobody's worker") {
  Script script;
  script.begin(1, "a");
  script.work(2, 5);
  script.profile.expect_markers(2);
  script.end(1, "a");
  CHECK(counts_of(script.report(), "a", kFaults) == Triple{0, 0, 0});
}

TEST_CASE("CPU time is cut at markers and switches") {
  Script script;
  script.record(1, Kind::kSwitchIn);
  script.record(9, Kind::kSwitchIn);
  script.begin(1, "a");
  script.now += 99;
  script.record(1, Kind::kSwitchOut);
  script.now += 999;
  script.record(1, Kind::kSwitchIn);
  script.now += 9;
  script.end(1, "a");
  const v1::Process report = script.report();
  CHECK(counts_of(report, "a", kCpu) == Triple{110 + 1110, 110 + 1110, 1110});
  CHECK(row_of(report, "a").time_ns().total() == 1110);
}

TEST_CASE("A switch after a thread's exit does not keep it running") {
  Script script;
  script.record(9, Kind::kThreadExit);
  script.record(9, Kind::kSwitchIn);
  script.now += 1000;
  CHECK(balance_of(script.report(), kCpu).total() == 0);
}

TEST_CASE("Help reaches its call and the ops around it, even after they have ended") {
  for (const bool late : {false, true}) {
    Script script;
    script.begin(1, "outer");
    script.begin(1, "inner");
    script.mark(1, Kind::kTicket, 7);
    const auto end_calls = [&] {
      script.end(1, "inner");
      script.end(1, "outer");
    };
    if (late) end_calls();
    script.mark(2, Kind::kHelpBegin, 7);
    script.work(2, 30);
    script.begin(2, "tile");
    script.work(2, 4);
    script.end(2, "tile");
    script.mark(2, Kind::kHelpEnd, 7);
    if (!late) end_calls();
    const v1::Process report = script.report();
    CHECK(row_of(report, "inner").calls() == 1);
    CHECK(counts_of(report, "inner", kCounter) == Triple{30, 34, 30});
    CHECK(counts_of(report, "outer", kCounter) == Triple{0, 34, 0});
  }
}

TEST_CASE("A caller that helps its own call is no worker") {
  Script script;
  script.begin(1, "a");
  script.mark(1, Kind::kTicket, 1);
  script.mark(1, Kind::kHelpBegin, 1);
  script.work(1, 5);
  script.mark(1, Kind::kHelpEnd, 1);
  script.end(1, "a");
  const v1::Process report = script.report();
  CHECK(counts_of(report, "a", kFaults) == Triple{5, 5, 0});
  CHECK(row_of(report, "a").time_ns().self() == row_of(report, "a").time_ns().total());
}

TEST_CASE("A gap's counts go to no op, but stay in the total of the call around it") {
  Script script;
  script.begin(1, "outer");
  script.begin(1, "ends in the gap");
  script.mark(1, Kind::kGap);
  script.work(1, 50);
  script.mark(1, Kind::kResume, 1, 1);
  script.work(1, 3);
  script.end(1, "begun in the gap");
  script.work(1, 7);
  script.end(1, "outer");
  const v1::Process report = script.report();
  CHECK(report.calls() == 1);
  CHECK(report.lost_calls() == 1);  // the program counts the other
  CHECK(report.unmatched_markers() == 0);
  CHECK(counts_of(report, "outer", kCounter) == Triple{7, 60, 0});
  CHECK(count_of(row_of(report, "outer"), kCounter).partial_calls() == 1);
  CHECK(balance_of(report, kCounter).unattributed() == 53);
}

TEST_CASE("A late fault is unattributed") {
  Script script;
  script.now = 100;
  script.begin(1, "a");
  script.report();
  script.profile.timeline().record_stream(0).push({50, 1, Kind::kFault, 0, 0, 1});
  script.end(1, "a");
  CHECK(balance_of(script.report(), kFaults).unattributed() == 1);
}

TEST_CASE("A counter that is reset gives no absurd count") {
  Script script;
  script.work(1, 100);
  script.begin(1, "a");
  script.reading(1).values[kCounter] = 0;
  script.end(1, "a");
  const v1::Process report = script.report();
  CHECK(row_of(report, "a").counts_size() == 2);
  CHECK(balance_of(report, kCounter).total() == 100);
}

TEST_CASE("An open call's counts wait for the interval in which it ends") {
  Script script;
  script.profile.add_viewer(1, 0);
  script.begin(1, "long");
  script.work(1, 5);
  CHECK(balance_of(script.report(1), kFaults).total() == 0);
  CHECK(balance_of(script.report(), kFaults).unattributed() == 5);
  script.end(1, "long");
  CHECK(counts_of(script.report(1), "long", kFaults) == Triple{5, 5, 0});
  CHECK(balance_of(script.report(), kFaults).unattributed() == 0);
}

}  // namespace opstat::profile
