#include <algorithm>
#include <random>

#include "profile/aggregate/aggregator.h"
#include "profile/aggregate/row.h"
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
      reading.events = bit(0);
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

TEST_CASE("A quick histogram has the same buckets as an ordinary one") {
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937_64 random(seed);
    Histogram ordinary;
    std::array<QuickHistogram, 2> halves;
    for (size_t count = 0; count < 5000; ++count) {
      const uint64_t value = random() % 10 ? 1000 + random() % (1 + 40 * seed * seed)
                                           : random() >> random() % 64 >> 16;
      ordinary.add(value);
      halves[count % 3 == 0].add(value);
    }
    halves[0].merge(halves[1]);
    Histogram quick;
    halves[0].add_to(quick);
    REQUIRE(std::pair(quick.count(), quick.sum()) == std::pair(ordinary.count(), ordinary.sum()));
    for (uint64_t percent = 0; percent <= 100; ++percent)
      REQUIRE(quick.percentile(percent) == ordinary.percentile(percent));
  }
}

namespace {

// The sum of event 0 by label.
std::map<uint32_t, uint64_t> sums_by(Breakdown by, const Tables& tables) {
  std::map<uint32_t, uint64_t> sums;
  for_each_row(std::array{&tables}, by,
               [&](RowKey key, const Row& row) { sums[key.label] += row.sums[0].self; });
  return sums;
}

const Tables& outside_inferences(const Snapshot& snapshot) {
  return snapshot.window.outside.phases.at(kNoLabel).tables;
}

}  // namespace

TEST_CASE("Keys past the limit share a row, and nothing is dropped") {
  constexpr uint32_t kCalls = 2 * Tables::kMostCells + 5000;
  const Names names;
  Aggregator aggregator(1, names, 0);
  aggregator.on_inference_begin({1, false, 0, 0});
  Call call;
  call.inference = 1;
  call.self[0] = 2;
  for (call.tid = 1; call.tid <= kCalls; ++call.tid) aggregator.on_call(call);
  CHECK(aggregator.whole_life().steady.phases.empty());
  aggregator.on_inference_end({1, false, 0, 10}, true);

  const Tables& steady = aggregator.whole_life().steady.phases.at(kNoLabel).tables;
  const auto rows = sums_by(Breakdown::kThread, steady);
  CHECK(rows.size() == 2 * Tables::kMostCells + 1);
  CHECK(rows.at(0) == 2 * 5000);
  CHECK(sums_by(Breakdown::kOp, steady).at(0) == 2 * kCalls);
}

TEST_CASE("Each breakdown has the true sums, also past the limit on combinations") {
  std::mt19937 random(1);
  const Names names;
  Aggregator aggregator(1, names, 0);
  aggregator.add_viewer(1, 0, kEveryBreakdown);
  aggregator.add_viewer(2, 0, kEveryBreakdown);
  std::map<Breakdown, std::map<uint32_t, uint64_t>> truth;
  std::optional<std::pair<Snapshot, uint64_t>> early;
  for (uint32_t count = 1; count <= 2 * Tables::kMostCells; ++count) {
    const auto pick = [&](uint32_t below) { return 2 + static_cast<uint32_t>(random() % below); };
    Call call;
    call.site = {pick(20), pick(128), pick(10), pick(30)};
    call.tid = pick(40);
    call.self[0] = pick(1000);
    aggregator.on_call(call);
    for (const auto& [by, label] : {std::pair(Breakdown::kOp, 0U),
                                    {Breakdown::kShape, call.site.shape},
                                    {Breakdown::kPhase, call.site.phase},
                                    {Breakdown::kPath, call.site.path},
                                    {Breakdown::kThread, call.tid}})
      truth[by][label] += call.self[0];
    if (count % 20'000 == 0) aggregator.take(1, 0);  // which the other viewer must not notice
    if (count == 5000) early.emplace(aggregator.take(kWholeLife, 0), truth[Breakdown::kOp][0]);
  }
  for (const ViewerId viewer : {kWholeLife, ViewerId{2}}) {
    const Snapshot snapshot = aggregator.take(viewer, 0);
    for (const auto& [by, sums] : truth) CHECK(sums_by(by, outside_inferences(snapshot)) == sums);
  }
  CHECK(sums_by(Breakdown::kOp, outside_inferences(early->first)).at(0) == early->second);
}

TEST_CASE("Without leave for more cells, ops keep their sums and lose only their breakdowns") {
  const Names names;
  Aggregator aggregator(1, names, 0);
  aggregator.set_budget([](size_t) { return nullptr; });
  Call call;
  call.self[0] = 3;
  for (call.tid = 1; call.tid <= 100; ++call.tid) aggregator.on_call(call);
  const Tables all = outside_inferences(aggregator.take(kWholeLife, 0));
  CHECK(all.size() == 1);
  CHECK(sums_by(Breakdown::kThread, all) == std::map<uint32_t, uint64_t>{{0, 300}});
}

}  // namespace opstat::profile
