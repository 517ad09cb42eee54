#include <google/protobuf/util/message_differencer.h>

#include <random>

#include "tests/catch.h"
#include "tests/profile/script.h"

namespace opstat::profile {
namespace {

struct Step {
  Input input;
  std::optional<Reading> reading;
};

// Threads 1 and 2 mark, and read `group` if that has events. Threads 3 and 4 are workers.
std::vector<Step> random_steps(unsigned seed, EventMask group) {
  std::mt19937 random(seed);
  const auto pick = [&](uint32_t below) { return static_cast<uint32_t>(random() % below); };
  std::vector<Step> inputs;
  uint64_t now = 0;
  std::map<uint32_t, Reading> readings;
  const auto add = [&](uint32_t tid, Kind kind, uint32_t first = 0, uint32_t second = 0) {
    const uint64_t ns = 1 + pick(pick(20) ? 50 : 50'000);
    inputs.push_back({{now += ns, tid, kind, first, second, kind == Kind::kFault}, std::nullopt});
    if (!group || kind == Kind::kFault || kind == Kind::kSwitchIn || kind == Kind::kSwitchOut)
      return;
    Reading& reading = readings[tid];
    reading.events = group;
    reading.stale_times = seed % 8 < 4;
    const bool is_multiplexed = pick(200) == 0;
    for_each_event(group, [&](size_t event) {
      reading.values[event] += pick(3) ? pick(100) : 0;
      reading.enabled_ns[event] += ns;
      reading.running_ns[event] += is_multiplexed ? ns / 2 : ns;
    });
    inputs.back().reading = reading;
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
      add(3 + pick(2), pick(2) ? Kind::kSwitchOut : Kind::kSwitchIn);
    } else if (roll == 98) {
      // Workers follow a thread only while no other has a call open.
      for (; seed % 3 == 0 && !stack.empty(); stack.pop_back()) add(tid, Kind::kEnd, stack.back());
      tid = 3 - tid;
    }
  }
  return inputs;
}

struct Rig {
  explicit Rig(EventMask group) : attributor({4, kFaults, kCpu, group}, true, names, aggregator) {
    for (int i = 0; i < 40; ++i) names.intern_op(std::to_string(i), "");
    for (const char* label : {"a", "b"}) names.intern_label(label);
  }

  v1::Process report(uint64_t end_ns) {
    attributor.settle(end_ns);
    attributor.finish();
    ReportContext context;
    context.end_ns = end_ns;
    context.available = 0b1111;
    context.sampling.cpu_time = 1;
    v1::Process process;
    describe(aggregator.take(kWholeLife, 0), context, process);
    return process;
  }

  Names names;
  Aggregator aggregator{4, names, 0};
  Attributor attributor;
};

}  // namespace

TEST_CASE("The fast way for plain calls gives the same report as the general one") {
  for (unsigned seed = 0; seed < 40; ++seed) {
    INFO("seed " << seed);
    const EventMask group = seed % 4 < 2 ? 0 : 0b1100;
    const std::vector<Step> inputs = random_steps(seed, group);
    Rig general(group);
    Rig fast(group);
    Timeline timeline;
    for (const auto& [input, reading] : inputs) {
      general.attributor.consume(input, reading ? &*reading : nullptr);
      (input.kind == Kind::kFault || input.kind == Kind::kSwitchIn || input.kind == Kind::kSwitchOut
           ? timeline.record_stream(0)
           : timeline.thread_stream(input.tid))
          .push(input, reading ? &*reading : nullptr);
    }
    size_t taken = 0;
    timeline.release(
        UINT64_MAX,
        [&](const Input& input, const Reading* reading) {
          fast.attributor.consume(input, reading);
        },
        [&](Run run, uint64_t until) {
          const Run left = fast.attributor.consume_plain_calls(run, until);
          taken += run.inputs.size() - left.inputs.size();
          return left;
        });
    REQUIRE(taken > inputs.size() / 20);

    google::protobuf::util::MessageDifferencer differencer;
    std::string differences;
    differencer.ReportDifferencesToString(&differences);
    differencer.Compare(general.report(inputs.back().input.time),
                        fast.report(inputs.back().input.time));
    INFO(differences.substr(0, 1000));
    REQUIRE(differences.empty());
  }
}

}  // namespace opstat::profile
