// Properties that hold for any sequence of inputs.
#include <random>
#include <set>

#include "tests/catch.h"
#include "tests/profile/script.h"

namespace opstat::profile {
namespace {

using Kind = InputKind;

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

// Makes any input at any time, and keeps its own account of what the threads did.
class Chaos {
 public:
  explicit Chaos(unsigned seed)
      : script(seed % 4 != 0), random_(seed), with_losses_(seed % 2 == 0) {}

  void step() {
    const uint32_t tid = 1 + pick(5);
    const uint32_t roll = pick(100);
    if (roll < 30) {
      const uint32_t amount = pick(4);
      script.work(tid, amount);
      truth[kFaults] += amount;
    } else if (roll < 45) {
      toggle(tid);
    } else if (roll < 47 && with_losses_) {
      script.record(0, Kind::kLossBegin);
      truth[kFaults] += pick(10);
      script.record(0, Kind::kLossEnd);
      script.record(tid, Kind::kMaybeRunning);
    } else if (tid <= 3) {
      mark(tid, roll);
    }
  }

  void stop() {
    while (!running_since_.empty()) toggle(running_since_.begin()->first);
    for (uint32_t tid = 1; tid <= 5; ++tid) {
      const Reading& last = script.reading(tid);
      truth[kCounter] += last.values[kCounter];
      script.profile.timeline().thread_stream(tid).push({++script.now, tid, Kind::kThreadExit},
                                                        &last);
    }
    script.profile.finish();
  }

  Script script;
  Counts truth;

 private:
  uint32_t pick(uint32_t below) { return static_cast<uint32_t>(random_() % below); }

  void toggle(uint32_t tid) {
    const auto since = running_since_.extract(tid);
    script.record(tid, since ? Kind::kSwitchOut : Kind::kSwitchIn);
    if (since) {
      truth[kCpu] += script.now - since.mapped();
    } else {
      running_since_[tid] = script.now;
    }
  }

  void mark(uint32_t tid, uint32_t roll) {
    if (!running_since_.contains(tid)) toggle(tid);
    const OpId op = script.op(std::to_string(pick(4)));
    const LabelId label = script.profile.names().intern_label(std::to_string(pick(3)));
    if (roll < 65) return script.mark(tid, Kind::kBegin, op, label);
    if (roll < 80) return script.mark(tid, Kind::kEnd, op);
    if (roll < 82) return script.mark(tid, Kind::kPhase, label);
    const auto kind = static_cast<Kind>(static_cast<uint32_t>(Kind::kHelpBegin) + pick(18));
    if (kind == Kind::kEndAs || kind == Kind::kHelpOpBegin || kind == Kind::kSpanBegin)
      return script.mark(tid, kind, op, label);
    script.mark(tid, kind, kind == Kind::kPhase ? label : pick(4), pick(3));
  }

  std::mt19937 random_;
  bool with_losses_;
  std::map<uint32_t, uint64_t> running_since_;
};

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
