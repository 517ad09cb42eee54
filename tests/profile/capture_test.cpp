// Records give back what went into them.
#include "profile/capture/decoder.h"
#include "profile/capture/recorder.h"
#include "profile/capture/replay.h"
#include "proto/quiet_protobuf.h"
#include "tests/catch.h"
#include "tests/profile/chaos.h"

namespace opstat::profile {
namespace {

// Records a script, and replays that.
class Taped {
 public:
  explicit Taped(Script& script, Bounds bounds = {})
      : script_(script), recorder_({0, 3, 0, bounds}, script.profile.names(), backlog) {
    script.profile.add_viewer(1, recorder_.sink());
    recorder_.write_state(head(), {}, records);
  }

  static v1::Process head() {
    v1::Process process;
    for (int event = 0; event < 3; ++event) process.add_events()->set_available(true);
    return process;
  }

  void take() {
    script_.profile.catch_up(script_.now);
    recorder_.write_calls(false, records);
  }

  v1::Process report() {
    take();
    recorder_.write_calls(true, records);
    v1::Process process = head();
    ReportContext context;
    context.end_ns = script_.now;
    script_.profile.close(kWholeLife, context, process);
    recorder_.write_state(process, context, records);
    records.push_back(end_record({}));
    Replay replay;
    for (const std::string& bytes : records) {
      v1::Record record;
      REQUIRE((record.ParseFromString(bytes) && replay.add(record)));
    }
    process = replay.report(Replay::CodeDetail::kNone).processes(0);
    process.clear_events();
    return process;
  }

  std::shared_ptr<Backlog> backlog = std::make_shared<Backlog>();
  Records records{start_record({}, 0)};

 private:
  Script& script_;
  Recorder recorder_;
};

void infer(Script& script, uint32_t tid, uint64_t faults, uint32_t kind = 0) {
  script.mark(tid, InputKind::kInferenceBegin, kind);
  script.begin(tid, "op");
  script.work(tid, faults);
  script.end(tid, "op");
  script.mark(tid, InputKind::kInferenceEnd);
}

}  // namespace

TEST_CASE("A replayed report is the live one, for random markers, readings and losses") {
  for (unsigned seed = 0; seed < 120; ++seed) {
    INFO("seed " << seed);
    Chaos chaos(seed);
    Taped taped(chaos.script);
    Names& names = chaos.script.profile.names();
    for (unsigned step = 1; step <= 1500; ++step) {
      chaos.step();
      if (step % 100 != 0) continue;
      chaos.script.now += step % 300 ? 0 : 200'000'000;  // which ends a block
      const OpId op = chaos.script.op(std::to_string(step / 100 % 4));
      names.set_detail(op, std::to_string(step % 3), std::to_string(step));
      names.set_role(op, static_cast<Role>(step % 3));
      // An op's work may change at any time. A shape's comes before its first call.
      const LabelId shape = step % 200 ? kNoLabel : names.intern_label(std::to_string(step));
      names.set_work(op, shape, {step, seed + 9, 1, 2, 3, static_cast<uint8_t>(step / 100 % 6)});
      chaos.script.mark(1, InputKind::kBegin, op, shape);
      chaos.script.mark(1, InputKind::kCost, step + seed);
      chaos.script.mark(2, InputKind::kInferenceBegin, step % 400 ? 0x181 : 0x101);
      taped.take();
    }
    chaos.stop();
    chaos.script.profile.set_counters(chaos.truth);
    REQUIRE(taped.report().DebugString() == chaos.script.report().DebugString());
  }
}

TEST_CASE("Every field of a call and a remainder survives, whatever its value") {
  struct Copy : CallSink {
    void on_call(const Call& given) override { call = given; }
    void on_remainder(const Remainder& given) override { remainder = given; }
    void on_plain_calls(const PlainCalls& /*calls*/) override {}
    void on_sample(const Sample& /*sample*/) override {}
    void on_inference_begin(const Inference& /*inference*/) override {}
    void on_inference_end(const Inference& /*inference*/, bool /*whole*/) override {}
    void on_marker_error(const MarkerError& /*error*/) override {}
    Call call;
    Remainder remainder;
  } copy;
  Names names;
  Encoder encoder(0, 0, [&](const Block& block) {
    v1::Record record;
    REQUIRE((record.ParseFromString(block.record) && decode(record.block(), names, copy)));
  });
  const auto numbers_of = [](auto& call, auto& rest) {
    return std::tie(
        call.inference, call.begin_ns, call.wall_ns, call.nested_wall_ns, call.recursed_wall_ns,
        call.spin_ns, call.self[0], call.self[15], call.waiting[1], call.nested[2],
        call.recursed[3], call.workers.at(0).counts[4], call.workers.at(0).waiting[5], call.tid,
        call.workers.at(0).tid, call.partial, call.sampled, call.scaled, call.skipped,
        call.variance[6], call.workers.at(0).variance[7], rest.tid, rest.inference,
        rest.outside_ops[8], rest.marker_overhead[9], rest.from_samples[10], rest.unattributed[11],
        rest.coverage.ns, rest.coverage.gaps, rest.coverage.missed_ns[12], rest.variance[13]);
  };
  for (unsigned seed = 0; seed < 1000; ++seed) {
    std::mt19937_64 random(seed);
    Call call;
    call.workers.resize(1);
    call.missed[14] = static_cast<float>(seed % 5) / 4;
    call.part = static_cast<Call::Part>(seed % 3);
    Remainder rest;
    const auto fill = [&]<typename Number>(Number& number) {
      const uint64_t shift = random() % 96;
      number = static_cast<Number>(shift < 64 ? random() >> shift : 0);
    };
    std::apply([&](auto&... numbers) { (fill(numbers), ...); }, numbers_of(call, rest));
    encoder.on_call(call);
    encoder.on_remainder(rest);
    encoder.seal();
    REQUIRE((numbers_of(copy.call, copy.remainder) == numbers_of(call, rest) &&
             copy.call.missed == call.missed && copy.call.part == call.part));
  }
}

TEST_CASE("Records with wrong numbers in them are refused or reported, and never crash") {
  Chaos chaos(1);
  Taped taped(chaos.script);
  for (int step = 0; step < 600; ++step) chaos.step();
  chaos.stop();
  taped.report();
  int refused = 0;
  for (unsigned seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    Records records = taped.records;
    std::string& changed = records[random() % records.size()];
    changed[random() % changed.size()] = static_cast<char>(random() % 128);
    Replay replay;
    refused += !std::all_of(records.begin(), records.end(), [&](const std::string& bytes) {
      v1::Record record;
      const QuietProtobuf quiet;
      return record.ParseFromString(bytes) && replay.add(record);
    });
    REQUIRE(replay.report(Replay::CodeDetail::kLines).processes_size() <= 2);
  }
  REQUIRE(refused > 100);
}

TEST_CASE("Bounds choose inferences by their begins, also where those overlap") {
  Script script;
  Taped taped(script, {1, 2});
  infer(script, 1, 1);
  script.mark(1, InputKind::kInferenceBegin);
  infer(script, 2, 10);
  infer(script, 2, 1000);
  script.begin(1, "op");
  script.work(1, 100);
  script.end(1, "op");
  script.mark(1, InputKind::kInferenceEnd);
  infer(script, 1, 2000);
  const v1::Process report = taped.report();
  REQUIRE(counts_of(report, "op", kFaults) == Triple{110, 110, 0});
  REQUIRE(balance_of(report, kFaults).total() == 110);
}

TEST_CASE("A reader that falls behind loses whole calls, which are counted with their counts") {
  Script script;
  Taped taped(script);
  for (const bool full : {false, true, false}) {
    taped.backlog->bytes += full ? Backlog::kMostBytes : 0;
    taped.take();
    for (int i = 0; i < 5; ++i) infer(script, 1, 3);
    taped.take();
    taped.backlog->bytes -= full ? Backlog::kMostBytes : 0;
  }
  const v1::Process report = taped.report();
  REQUIRE((report.calls() == 10 && report.lost_calls() == 5));
  REQUIRE((balance_of(report, kFaults).total() == 45 &&
           balance_of(report, kFaults).unattributed() == 15));
}

}  // namespace opstat::profile
