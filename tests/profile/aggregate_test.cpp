#include <algorithm>
#include <random>

#include "profile/aggregate/aggregator.h"
#include "profile/attribute/timeline.h"
#include "tests/catch.h"

namespace opstat::profile {

TEST_CASE("Percentiles are within 1.6% of those of the sorted values") {
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937_64 random(seed);
    std::vector<uint64_t> values(1 + random() % 500);
    std::array<Histogram, 2> halves;
    for (uint64_t& value : values)
      halves[random() % 2].add(value = random() >> (10 + random() % 54));
    halves[0].merge(halves[1]);
    std::sort(values.begin(), values.end());
    REQUIRE(halves[0].min() == values.front());
    REQUIRE(halves[0].max() == values.back());
    for (const uint64_t percent : {50U, 90U, 99U}) {
      const auto truth = static_cast<double>(values[(values.size() * percent + 99) / 100 - 1]);
      REQUIRE(std::abs(static_cast<double>(halves[0].percentile(percent)) - truth) <=
              truth * 0.016);
    }
  }
}

TEST_CASE("Bins are few, lie end to end, and each has the values between its edges") {
  CHECK(Histogram().bins(24).empty());
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937_64 random(seed);
    std::vector<uint64_t> values(1 + random() % 100);
    const uint64_t octaves = 1 + random() % 64;
    const uint64_t least_shift = random() % (65 - octaves);
    for (uint64_t& value : values) value = random() >> (least_shift + random() % octaves);
    if (seed == 0) values = {0, UINT64_MAX - 1};
    Histogram histogram;
    for (const uint64_t value : values) histogram.add(value);

    const std::vector<Histogram::Bin> bins = histogram.bins(24);
    REQUIRE(bins.size() <= 24);
    uint64_t edge = bins.front().from;
    uint64_t all = 0;
    for (const Histogram::Bin& bin : bins) {
      const auto is_inside = [&](uint64_t value) { return bin.from <= value && value < bin.to; };
      REQUIRE(bin.from == edge);
      REQUIRE(bin.to > bin.from);
      REQUIRE(std::count_if(values.begin(), values.end(), is_inside) == ptrdiff_t(bin.count));
      edge = bin.to;
      all += bin.count;
    }
    REQUIRE(all == values.size());
  }
}

TEST_CASE("The timeline releases any streams in time order") {
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    Timeline timeline;
    std::array<uint64_t, 5> clocks{};
    std::vector<uint64_t> pushed;
    for (int i = 0; i < 300; ++i) {
      const auto stream = static_cast<uint32_t>(random() % clocks.size());
      pushed.push_back(clocks[stream] += random() % 20);
      Reading reading;
      reading.values[0] = pushed.back();
      timeline.thread_stream(stream).push({pushed.back()}, i % 2 ? &reading : nullptr);
    }
    std::vector<uint64_t> released;
    for (const uint64_t until : {100U, 300U, 100'000U}) {
      timeline.release(until, [&](const Input& input, const Reading* reading) {
        released.push_back(input.time > until ? 0 : reading ? reading->values[0] : input.time);
      });
    }
    std::sort(pushed.begin(), pushed.end());
    REQUIRE(released == pushed);
  }
}

TEST_CASE("Keys past the limit share a row, and nothing is dropped") {
  constexpr uint32_t kCalls = Tables::kMostRows + 5000;
  const Names names;
  Aggregator aggregator(1, names, 0);
  aggregator.on_inference_begin({1, false, 0, 0});
  Call call;
  call.inference = 1;
  call.self[0] = 2;
  for (call.tid = 1; call.tid <= kCalls; ++call.tid) aggregator.on_call(call);
  CHECK(aggregator.window().steady.tables.rows(Breakdown::kOp).empty());
  aggregator.on_inference_end({1, false, 0, 10}, true);

  const Tables all = aggregator.all();
  for (const Tables* tables : {&all, &aggregator.window().steady.tables}) {
    const auto& rows = tables->rows(Breakdown::kThread);
    CHECK(rows.size() <= Tables::kMostRows + 1);
    CHECK(rows.at({kOtherOp, 0}).unpack().sums[0].self == 2 * (kCalls - (rows.size() - 1)));
    CHECK(tables->rows(Breakdown::kOp).begin()->second.unpack().wall_ns.count() == kCalls);
  }
}

}  // namespace opstat::profile
