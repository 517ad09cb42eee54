#include <google/protobuf/util/message_differencer.h>

#include <random>

#include "tests/catch.h"
#include "tests/profile/script.h"

namespace opstat::profile {
namespace {

std::vector<Input> random_inputs(unsigned seed) {
  std::mt19937 random(seed);
  const auto pick = [&](uint32_t below) { return static_cast<uint32_t>(random() % below); };
  std::vector<Input> inputs;
  uint64_t now = 0;
  const auto add = [&](uint32_t tid, Kind kind, uint32_t first = 0, uint32_t second = 0) {
    inputs.push_back(
        {now += 1 + pick(pick(20) ? 50 : 50'000), tid, kind, first, second, kind == Kind::kFault});
  };
  std::map<uint32_t, std::vector<OpId>> stacks;
  for (const uint32_t tid : {1U, 2U}) {
    add(tid, Kind::kSwitchIn);
    for (int i = 0; i < 8; ++i) add(tid, Kind::kTrial);
    add(tid, Kind::kReading);
  }
  for (uint32_t step = 0, tid = 1; step < 3000; ++step) {
    std::vector<OpId>& stack = stacks[tid];
    const uint32_t roll = pick(100);
    if (roll < 42) {
      add(tid, Kind::kBegin, stack.emplace_back(1 + pick(seed % 2 ? 5 : 40)), 2 + pick(2));
    } else if (roll < 94 && !stack.empty()) {
      add(tid, Kind::kEnd, stack.back());
      stack.pop_back();
    } else if (roll == 94) {
      add(tid, Kind::kFault);
    } else if (roll == 95) {
      add(tid, Kind::kPhase, 2 + pick(2));
    } else if (roll == 96) {
      add(tid, pick(2) ? Kind::kInferenceBegin : Kind::kInferenceEnd, 1);
    } else if (roll == 97) {
      add(3, pick(3) ? Kind::kSwitchOut : Kind::kSwitchIn);
    } else if (roll == 98) {
      tid = 3 - tid;
    }
  }
  return inputs;
}

struct Rig {
  Rig() {
    for (int i = 0; i < 40; ++i) names.intern_op(std::to_string(i), "");
    for (const char* label : {"a", "b"}) names.intern_label(label);
  }

  v1::Process report(uint64_t end_ns) {
    attributor.settle(end_ns);
    attributor.finish();
    ReportContext context;
    context.end_ns = end_ns;
    context.available = 0b11;
    context.sampling.cpu_time = 1;
    v1::Process process;
    describe(aggregator, names, context, process);
    return process;
  }

  Names names;
  Aggregator aggregator{2, names, 0};
  Attributor attributor{{2, kFaults, kCpu}, true, names, aggregator};
};

}  // namespace

TEST_CASE("The fast way for plain calls gives the same report as the general one") {
  for (unsigned seed = 0; seed < 40; ++seed) {
    INFO("seed " << seed);
    const std::vector<Input> inputs = random_inputs(seed);
    Rig general;
    Rig fast;
    Timeline timeline;
    for (const Input& input : inputs) {
      general.attributor.consume(input, nullptr);
      (input.kind == Kind::kFault || input.kind == Kind::kSwitchIn || input.kind == Kind::kSwitchOut
           ? timeline.cpu_stream(0)
           : timeline.thread_stream(input.tid))
          .push(input);
    }
    size_t taken = 0;
    timeline.release(
        UINT64_MAX,
        [&](const Input& input, const Reading*) { fast.attributor.consume(input, nullptr); },
        [&](std::span<const Input> run, uint64_t until) {
          const size_t count = fast.attributor.consume_plain_calls(run, until);
          taken += count;
          return count;
        });
    REQUIRE(taken > inputs.size() / 20);

    google::protobuf::util::MessageDifferencer differencer;
    std::string differences;
    differencer.ReportDifferencesToString(&differences);
    differencer.Compare(general.report(inputs.back().time), fast.report(inputs.back().time));
    INFO(differences.substr(0, 1000));
    REQUIRE(differences.empty());
  }
}

}  // namespace opstat::profile
