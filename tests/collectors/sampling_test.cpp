// The kernel's samples, and the periods that opstat gives a sampled counter.
#include <linux/perf_event.h>

#include <cmath>
#include <numeric>

#include "collectors/perf/sample.h"
#include "collectors/perf/sample_period.h"
#include "collectors/request/request.h"
#include "os/clock.h"
#include "tests/catch.h"

namespace opstat::collectors {
namespace {

constexpr uint64_t kPidAndTid = uint64_t{8} << 32 | 7;

std::optional<SampleFields> parse(const std::vector<uint64_t>& words, uint64_t sample_type) {
  return parse_sample(std::as_bytes(std::span(words)), sample_type);
}

// A counter as the kernel runs it: a change of period starts the period anew. It is reviewed
// as soon as it asks to be.
class Counter {
 public:
  explicit Counter(uint32_t seed, double allowed = 100'000)
      : rate_{3000, allowed}, period_(2e8, rate_, seed), left_(period_.period()) {}

  // Returns what its samples stand for.
  uint64_t run(uint64_t ns, uint64_t counts) {
    uint64_t sampled = 0;
    for (const uint64_t end = ns_ + ns; ns_ < end;) {
      const uint64_t step_ns = std::min(end - ns_, os::kMillisecond);
      const uint64_t step = counts * step_ns / (end - ns_);
      uint64_t done = 0;
      for (; step - done >= left_; left_ = period_.period()) {
        done += left_;
        sampled += period_.period();
        period_.add_sample(ns_ + step_ns * done / step);
      }
      left_ -= step - done;
      counts -= step;
      value_ += step;
      ns_ += step_ns;
      review();
    }
    return sampled;
  }

  uint64_t samples() const { return period_.samples(); }
  uint64_t changes = 0;

 private:
  void review() {
    if (!period_.is_urgent() && ns_ < reviewed_ns_ + period_.review_interval_ns()) return;
    reviewed_ns_ = ns_;
    if (!period_.review(value_, ns_, rate_)) return;
    left_ = period_.period();
    ++changes;
  }

  SampleRate rate_;
  SamplePeriod period_;
  uint64_t left_;
  uint64_t value_ = 0;
  uint64_t ns_ = 0;
  uint64_t reviewed_ns_ = 0;
};

}  // namespace

TEST_CASE("A sample's fields are where its sample_type puts them") {
  const SampleFields of_group = parse({11, 0x400000, 99, 257}, kGroupSampleType).value();
  CHECK(std::tuple(of_group.id, of_group.address, of_group.time, of_group.period, of_group.tid) ==
        std::tuple(11, 0x400000, 99, 257, 0));
  // Of the same length, with other fields.
  const SampleFields of_cpu = parse({11, 0x400000, kPidAndTid, 99}, kCpuSampleType).value();
  CHECK(std::tuple(of_cpu.pid, of_cpu.tid, of_cpu.time, of_cpu.period) == std::tuple(7, 8, 99, 0));
  // The period's bit comes before that of the stream's id, and its field after.
  CHECK(parse({5, 257}, PERF_SAMPLE_PERIOD | PERF_SAMPLE_STREAM_ID).value().period == 257);
}

TEST_CASE("A sample that does not end where its fields do is refused") {
  CHECK(!parse({11, 0x400000, 99}, kGroupSampleType));
  CHECK(!parse({11, 0x400000, 99, 257, 0}, kGroupSampleType));
  CHECK(!parse({0x400000, 0}, PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN));
}

TEST_CASE("Other records end in the fields of a sample's id") {
  const std::vector<uint64_t> words{1, 2, kPidAndTid, 99, 11};
  auto body = std::as_bytes(std::span(words));
  const SampleFields fields = take_sample_id(body, kCpuSampleType).value();
  CHECK(std::tuple(fields.tid, fields.time, fields.id, body.size()) == std::tuple(8, 99, 11, 16));
  CHECK(!take_sample_id(body, kCpuSampleType));
}

TEST_CASE("A period comes to give the wanted rate, and then changes seldom") {
  for (const uint64_t each_second : {2'000'000UL, 200'000'000UL, 20'000'000'000UL}) {
    Counter counter(1);
    counter.run(2 * os::kSecond, 2 * each_second);
    const uint64_t samples = counter.samples();
    counter.changes = 0;
    counter.run(10 * os::kSecond, 10 * each_second);
    INFO(each_second);
    CHECK((counter.samples() - samples) / 10 > 2400);
    CHECK((counter.samples() - samples) / 10 < 3750);
    CHECK(counter.changes <= 10);
  }
}

TEST_CASE("A period keeps well below the kernel's limit") {
  Counter counter(1, 500);
  counter.run(10 * os::kSecond, 1'000'000'000);
  CHECK(counter.samples() / 10 < 100);
  CHECK(counter.samples() / 10 > 30);
}

TEST_CASE("After a burst, a quiet op beside a heavy one is sampled without bias") {
  constexpr uint32_t kRuns = 40;
  for (const uint64_t call_ns : {50'000UL, 2'000'000UL, 100'000'000UL}) {
    double quiet_share = 0;
    double heavy_share = 0;
    for (uint32_t seed = 1; seed <= kRuns; ++seed) {
      Counter counter(seed);
      counter.run(200 * os::kMillisecond, 100);
      counter.run(50 * os::kMillisecond, 25'000'000);  // a miss in 2 ns: no core has more
      const uint64_t before = counter.samples();
      const uint64_t quiet_counts = call_ns / 1000;
      const uint64_t turns = 2 * os::kSecond / call_ns;
      const auto all = static_cast<double>(kRuns * turns * quiet_counts);
      for (uint64_t turn = 0; turn < turns; ++turn) {
        heavy_share += static_cast<double>(counter.run(call_ns, 50 * quiet_counts)) / 50 / all;
        quiet_share += static_cast<double>(counter.run(call_ns, quiet_counts)) / all;
      }
      CHECK(counter.samples() - before > 3000);
    }
    INFO(call_ns);
    CHECK(std::abs(heavy_share - 1) < 0.01);
    CHECK(std::abs(quiet_share - 1) < 0.03);
  }
}

}  // namespace opstat::collectors
