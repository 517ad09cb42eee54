// Calls and help that cross the boundaries of inferences.
#include <opstat/abi.h>

#include <random>

#include "opstat/v1/capture.pb.h"
#include "profile/capture/decoder.h"
#include "profile/capture/encoder.h"
#include "tests/catch.h"
#include "tests/profile/script.h"

namespace opstat::profile {
namespace {

constexpr uint32_t kCaller = 1;

uint64_t in_stage(const v1::Process& report, const std::string& op, v1::Stage stage,
                  uint32_t event = kFaults) {
  return count_of(row_of(report, op, stage), event).self();
}

uint64_t total_in_stage(const v1::Process& report, v1::Stage stage) {
  const auto summary = std::ranges::find(report.summaries(), stage, &v1::Summary::stage);
  return summary == report.summaries().end() ? 0 : summary->balances(kFaults).total();
}

void begin_inference(Script& script, bool first = false) {
  script.mark(kCaller, Kind::kInferenceBegin,
              first ? OPSTAT_ITERATION_FIRST : OPSTAT_ITERATION_STEADY);
}

// One caller and two workers, whose markers are well nested but take no notice of inferences. It
// books each fault itself, to the stage in which it happens.
class Wanderer {
 public:
  explicit Wanderer(unsigned seed) : random_(seed) {}

  void step() {
    const uint32_t roll = pick(100);
    if (roll < 12) return cross_boundary();
    if (roll < 20 && has_phases && (stack_.empty() || !is_in_inference_)) return change_phase();
    if (roll < 30 && stack_.size() < 4) return begin_call();
    if (roll < 46 && !stack_.empty()) return end_call();
    if (roll < 64) return toggle_help(2 + pick(2));
    work(1 + pick(3), 1 + pick(5));
  }

  void finish() {
    while (!helped_.empty()) toggle_help(helped_.begin()->first);
    while (!stack_.empty()) end_call();
    if (is_in_inference_) cross_boundary();
  }

  Script script{false};
  std::map<std::pair<v1::Stage, std::string>, uint64_t> truth;  // an empty name is outside ops
  bool has_phases = false;
  std::map<std::string, uint64_t> callers_by_phase;  // with "" for outside inferences

 private:
  struct Help {
    std::string op;
    uint32_t call = 0;
    v1::Stage last_stage{};  // that it has been in while its call was open
  };

  uint32_t pick(uint32_t below) { return static_cast<uint32_t>(random_() % below); }
  bool is_open(uint32_t call) const { return std::ranges::count(stack_, call, &Help::call) > 0; }

  void cross_boundary() {
    if (has_phases && phase_.empty()) change_phase();
    if (std::exchange(is_in_inference_, !is_in_inference_)) {
      script.mark(kCaller, Kind::kInferenceEnd);
      stage_ = v1::STAGE_UNSPECIFIED;
      return;
    }
    const bool first = stage_ == v1::STAGE_LOAD;
    begin_inference(script, first);
    stage_ = first ? v1::STAGE_FIRST : v1::STAGE_STEADY;
    for (auto& [tid, help] : helped_) {
      if (is_open(help.call)) help.last_stage = stage_;
      if (help.last_stage == v1::STAGE_LOAD) help.last_stage = v1::STAGE_UNSPECIFIED;
    }
  }

  void change_phase() {
    phase_ = pick(2) ? "prefill" : "decode";
    script.mark(kCaller, Kind::kPhase, script.profile.names().intern_label(phase_));
  }

  void begin_call() {
    stack_.push_back({std::to_string(pick(3)), ++calls_});
    script.begin(kCaller, stack_.back().op);
    script.mark(kCaller, Kind::kTicket, calls_);
  }

  void end_call() {
    script.end(kCaller, stack_.back().op);
    stack_.pop_back();
  }

  void toggle_help(uint32_t tid) {
    if (helped_.erase(tid)) return script.mark(tid, Kind::kHelpEnd);
    if (stack_.empty()) return;
    Help& help = helped_[tid] = stack_[pick(static_cast<uint32_t>(stack_.size()))];
    help.last_stage = stage_;
    script.mark(tid, Kind::kHelpBegin, help.call);
  }

  // Help that has outlasted its call is still that call's, and so of the call's last inference.
  void work(uint32_t tid, uint64_t amount) {
    if (has_phases && tid != kCaller) return;
    script.work(tid, amount);
    if (stage_ != v1::STAGE_LOAD) callers_by_phase[is_in_inference_ ? phase_ : ""] += amount;
    const Help* help = helped_.contains(tid) ? &helped_.at(tid) : nullptr;
    const std::string op = help                                ? help->op
                           : tid == kCaller && !stack_.empty() ? stack_.back().op
                                                               : "";
    truth[{help && !is_open(help->call) ? help->last_stage : stage_, op}] += amount;
    truth[{v1::STAGE_ALL, op}] += amount;
  }

  std::mt19937 random_;
  std::vector<Help> stack_;
  std::map<uint32_t, Help> helped_;
  uint32_t calls_ = 0;
  std::string phase_;
  bool is_in_inference_ = false;
  v1::Stage stage_ = v1::STAGE_LOAD;
};

void check_stages(Wanderer& wanderer, const v1::Process& report) {
  for (const v1::Stage stage : {v1::STAGE_ALL, v1::STAGE_LOAD, v1::STAGE_FIRST, v1::STAGE_STEADY}) {
    INFO(v1::Stage_Name(stage));
    uint64_t total = wanderer.truth[{stage, ""}];
    for (const std::string op : {"0", "1", "2"}) {
      const uint64_t faults = wanderer.truth[{stage, op}];
      REQUIRE(in_stage(report, op, stage) == faults);
      total += faults;
    }
    REQUIRE(total_in_stage(report, stage) == total);
  }
  if (!wanderer.has_phases) return;
  std::map<std::string, uint64_t> by_phase;
  for (const v1::Summary& part : report.parts()) {
    if (part.stage() == v1::STAGE_ALL || part.stage() == v1::STAGE_OUTSIDE)
      by_phase[part.phase()] += part.balances(kFaults).total();
  }
  for (const std::string phase : {"", "prefill", "decode"}) {
    INFO("phase " << phase);
    REQUIRE(by_phase[phase] == wanderer.callers_by_phase[phase]);
  }
}

}  // namespace

TEST_CASE("A scope that closes just after its inference has its row and its counts") {
  Script script;
  for (int inference = 0; inference < 4; ++inference) {
    begin_inference(script, inference == 0);
    script.begin(kCaller, "step");
    script.work(kCaller, 100);
    script.mark(kCaller, Kind::kInferenceEnd);
    script.end(kCaller, "step");
  }
  const v1::Process report = script.report();
  CHECK(row_of(report, "step", v1::STAGE_STEADY).calls() == 3);
  CHECK(in_stage(report, "step", v1::STAGE_STEADY) == 300);
  CHECK(in_stage(report, "step", v1::STAGE_STEADY, kCounter) == 300);
  CHECK(row_of(report, "step").calls() == 4);
  CHECK(in_stage(report, "step", v1::STAGE_ALL) == 400);
}

TEST_CASE("An op around the whole loop has its own counts and time in each stage") {
  Script script;
  script.begin(kCaller, "loop");
  script.work(kCaller, 7);
  for (int inference = 0; inference < 3; ++inference) {
    begin_inference(script, inference == 0);
    script.work(kCaller, 1000);
    script.begin(kCaller, "inner");
    script.work(kCaller, 100);
    script.end(kCaller, "inner");
    script.mark(kCaller, Kind::kInferenceEnd);
    script.work(kCaller, 5);
  }
  const v1::Process while_open = script.report();
  script.end(kCaller, "loop");
  const v1::Process report = script.report();
  for (const v1::Process* each : {&while_open, &report}) {
    CHECK(in_stage(*each, "loop", v1::STAGE_LOAD) == 7);
    CHECK(total_in_stage(*each, v1::STAGE_STEADY) == 2200);
    const v1::Row steady = row_of(*each, "loop", v1::STAGE_STEADY);
    CHECK(count_of(steady, kFaults).total() == 2200);
    CHECK(steady.time_ns().total() == each->summaries(3).time_ns().total());
    CHECK(total_in_stage(*each, v1::STAGE_ALL) == 3322);
  }
  CHECK(row_of(report, "loop").calls() == 1);
  CHECK(counts_of(report, "loop", kFaults) == Triple{3022, 3322, 0});
}

TEST_CASE("An inference waits for the reading of help that ends just after it") {
  Script script;
  script.mark(2, Kind::kReading);
  begin_inference(script);
  script.begin(kCaller, "op");
  script.mark(kCaller, Kind::kTicket, 1);
  script.mark(2, Kind::kHelpBegin, 1);
  script.work(2, 50);
  script.end(kCaller, "op");
  script.mark(kCaller, Kind::kInferenceEnd);
  SECTION("and then has it") {
    script.mark(2, Kind::kHelpEnd);
    CHECK(in_stage(script.report(), "op", v1::STAGE_STEADY, kCounter) == 50);
  }
  SECTION("but not for good") {
    CHECK(script.report().summaries_size() == 1);
    script.now += 1'000'000'000;
    CHECK(row_of(script.report(), "op", v1::STAGE_STEADY).calls() == 1);
  }
}

TEST_CASE("Every stage and phase has the counts that happened in it, live and from a capture") {
  for (unsigned seed = 0; seed < 150; ++seed) {
    INFO("seed " << seed);
    Wanderer wanderer(seed);
    wanderer.has_phases = seed >= 100;
    Profile& profile = wanderer.script.profile;
    Aggregator replayed(3, profile.names(), 0);
    Encoder encoder(0, 0, [&](const Block& block) {
      v1::Record record;
      REQUIRE((record.ParseFromString(block.record) &&
               decode(record.block(), profile.names(), replayed)));
    });
    profile.add_viewer(1, encoder);
    for (int step = 0; step < 300; ++step) wanderer.step();
    wanderer.finish();
    check_stages(wanderer, wanderer.script.report());

    encoder.seal();
    v1::Process from_capture;
    describe(replayed.take(kWholeLife, 0), wanderer.script.context, from_capture);
    check_stages(wanderer, from_capture);
  }
}

TEST_CASE("A viewer whose events came late has them from its next interval") {
  Script script;
  script.profile.configure({1, kFaults, {}, 0}, true, 0);
  script.profile.add_viewer(1, 0);
  const auto call = [&] {
    script.begin(kCaller, "op");
    script.work(kCaller, 10);
    script.end(kCaller, "op");
    script.profile.catch_up(script.now);
  };
  call();
  script.profile.configure({3, kFaults, kCpu, bit(kCounter)}, true, bit(kCpu) | bit(kCounter));
  call();
  CHECK(script.profile.begun_late(1) == (bit(kCpu) | bit(kCounter)));
  CHECK(counts_of(script.report(1), "op", kFaults) == Triple{20, 20, 0});
  call();
  CHECK(script.profile.begun_late(1) == 0);
  CHECK(counts_of(script.report(1), "op", kCounter) == Triple{10, 10, 0});
}

TEST_CASE("An input says what it is") {
  std::ostringstream text;
  text << Input::of_op(5, 7, Kind::kBegin, 3, 2) << "; " << Input::sample(6, 7, 1, 257);
  CHECK(
      text.str() ==
      "at 5 ns thread 7 begins op 3 with shape 2; at 6 ns thread 7 is sampled for 257 of event 1");
}

}  // namespace opstat::profile
