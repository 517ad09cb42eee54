// Properties that hold for any sequence of inputs.
#include <random>
#include <set>

#include "tests/catch.h"
#include "tests/profile/chaos.h"

namespace opstat::profile {
namespace {

// Whatever the breakdown, its rows and the rest add up to the total.
void check_sums(const v1::Process& report) {
  for (const v1::Summary& summary : report.summaries()) {
    for (const v1::Balance& balance : summary.balances()) {
      std::map<int, uint64_t> sums;
      bool ordered = true;
      for (const v1::Row& row : report.rows()) {
        if (row.stage() != summary.stage()) continue;
        const v1::Count count = count_of(row, balance.event());
        ordered = ordered && count.workers() <= count.self() && count.waiting() <= count.self() &&
                  count.self() <= count.total() &&
                  row.time_ns().self() <= report.summaries(0).time_ns().total() * 1000;
        sums[row.breakdown()] += count.self();
      }
      REQUIRE(ordered);
      REQUIRE(sums[v1::BREAKDOWN_THREAD] == balance.total());
      for (const int by :
           {v1::BREAKDOWN_OP, v1::BREAKDOWN_SHAPE, v1::BREAKDOWN_PHASE, v1::BREAKDOWN_PATH}) {
        REQUIRE(sums[by] + balance.outside_ops() + balance.unattributed() == balance.total());
      }
    }
  }
}

}  // namespace

TEST_CASE("Every count is in exactly one place, for random markers, readings and losses") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    INFO("seed " << seed);
    Chaos chaos(seed);
    chaos.script.profile.add_viewer(1, 0);
    Counts over_intervals;
    const auto close_interval = [&] {
      const v1::Process interval = chaos.script.report(1);
      check_sums(interval);
      for (uint32_t event = 0; event < 3; ++event)
        over_intervals[event] += balance_of(interval, event).total();
    };
    for (int step = 1; step <= 1500; ++step) {
      chaos.step();
      if (step % 500 == 0) close_interval();
    }
    chaos.stop();
    // Without losses the totals must come out right unaided.
    if (seed % 2 == 0) chaos.script.profile.set_counters(chaos.truth);
    close_interval();
    const v1::Process report = chaos.script.report();
    check_sums(report);
    for (uint32_t event = 0; event < 3; ++event) {
      REQUIRE(balance_of(report, event).total() == chaos.truth[event]);
      REQUIRE(over_intervals[event] == chaos.truth[event]);
    }
  }
}

TEST_CASE("Well-nested calls on several threads get what a plain model gives them") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    INFO("seed " << seed);
    std::mt19937 random(seed);
    Script script;
    std::map<uint32_t, std::vector<std::string>> stacks;
    std::map<std::string, Triple> expected;
    for (int step = 0; step < 300; ++step) {
      const auto tid = static_cast<uint32_t>(1 + random() % 3);
      std::vector<std::string>& stack = stacks[tid];
      if (stack.empty() || random() % 2) {
        script.begin(tid, stack.emplace_back(std::to_string(random() % 4)));
      } else {
        script.end(tid, stack.back());
        stack.pop_back();
      }
      const uint64_t amount = random() % 5;
      script.work(tid, amount);
      for (const std::string& name : std::set(stack.begin(), stack.end())) {
        expected[name].resize(3);
        expected[name][1] += amount;
      }
      if (!stack.empty()) expected[stack.back()][0] += amount;
    }
    for (auto& [tid, stack] : stacks) {
      for (; !stack.empty(); stack.pop_back()) script.end(tid, stack.back());
    }
    const v1::Process report = script.report();
    for (const auto& [name, counts] : expected) {
      REQUIRE(counts_of(report, name, kFaults) == counts);
      REQUIRE(counts_of(report, name, kCounter) == counts);
    }
  }
}

}  // namespace opstat::profile
