// Inferences whose ops are not marked, against the truth of what they did.
#include <random>

#include "tests/catch.h"
#include "tests/profile/script.h"

namespace opstat::profile {
namespace {

// Its op has so many faults, and two more are between ops.
void infer_in_series(Script& script, uint8_t series, bool is_marked, uint64_t faults) {
  script.mark(1, Kind::kInferenceBegin, 1U | uint32_t{series} << 8 | (is_marked ? 0U : 0x80U));
  const std::string name = "op" + std::to_string(series);
  if (is_marked) script.begin(1, name);
  script.work(1, faults);
  if (is_marked) script.end(1, name);
  script.work(1, 2);
  script.mark(1, Kind::kInferenceEnd);
}

const v1::Summary& steady_of(const v1::Process& process) {
  return *std::ranges::find(process.summaries(), v1::STAGE_STEADY, &v1::Summary::stage);
}

bool has_caveat(const v1::Process& process, const std::string& kind) {
  return std::ranges::count(process.caveats(), kind, &v1::Caveat::kind) > 0;
}

}  // namespace

TEST_CASE("Stand-ins give each series its calls exactly, and its counts within the interval") {
  constexpr unsigned kSeeds = 60;
  unsigned covered = 0;
  double relative_errors = 0;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    std::mt19937 random(seed);
    Script script;
    script.profile.add_viewer(1, 0);
    std::array<uint64_t, 3> calls{};
    std::array<uint64_t, 3> faults{};
    std::array<uint64_t, 3> gaps{};
    uint64_t calls_in_intervals = 0;
    for (int count = 1; count <= 600; ++count) {
      const auto series = static_cast<uint8_t>(1 + random() % 2);
      const bool is_marked = gaps[series]-- == 0;
      if (is_marked) gaps[series] = random() % 15;
      const uint64_t size = series * (1 + random() % 5);
      infer_in_series(script, series, is_marked, size);
      ++calls[series];
      faults[series] += size;
      if (count % 50 == 0)
        calls_in_intervals += row_of(script.report(1), "op1", v1::STAGE_STEADY).calls();
    }
    const v1::Process process = script.report();
    const v1::Row row = row_of(process, "op1", v1::STAGE_STEADY);
    const v1::Count count = count_of(row, kFaults);
    const v1::Balance& balance = steady_of(process).balances(kFaults);
    const uint64_t in_ops = count.self() + count_of(row_of(process, "op2"), kFaults).self();
    REQUIRE(row.calls() == calls[1]);
    REQUIRE(calls_in_intervals == calls[1]);
    REQUIRE(row_of(process, "op2").calls() == calls[2]);
    REQUIRE(row.estimated_calls() + row_of(process, "op2").estimated_calls() ==
            steady_of(process).unmarked_iterations());
    REQUIRE(count.method() == v1::METHOD_SCALED);
    REQUIRE(balance.total() == faults[1] + faults[2] + 1200);
    REQUIRE(balance.outside_ops() + in_ops == balance.total());
    const double error = static_cast<double>(count.self()) - static_cast<double>(faults[1]);
    covered += std::abs(error) <= static_cast<double>(count.error());
    relative_errors += error / static_cast<double>(faults[1]);
  }
  CHECK(covered >= 0.88 * kSeeds);
  CHECK(std::abs(relative_errors / kSeeds) < 0.03);  // each has a deviation of 8%
}

TEST_CASE("Unmarked inferences wait for a first stand-in, and until then the report says so") {
  Script script;
  for (int count = 0; count < 3; ++count) infer_in_series(script, 1, false, 5);
  CHECK(has_caveat(script.report(), "no-stand-in"));
  script.profile.add_viewer(1, script.now);
  infer_in_series(script, 1, true, 5);
  CHECK(row_of(script.report(1), "op1").calls() == 1);
  const v1::Process process = script.report();
  CHECK(!has_caveat(process, "no-stand-in"));
  CHECK(counts_of(process, "op1", kFaults) == Triple{20, 20, 0});
}

TEST_CASE("An inference outside any series stands in for none") {
  Script script;
  infer_in_series(script, 1, true, 5);
  infer_in_series(script, 0, true, 1000);
  infer_in_series(script, 1, false, 5);
  const v1::Process process = script.report();
  CHECK(counts_of(process, "op0", kFaults)[0] == 1000);
  CHECK(count_of(row_of(process, "op0"), kFaults).method() == v1::METHOD_EXACT);
  CHECK(counts_of(process, "op1", kFaults)[0] == 10);
}

TEST_CASE("A call that the program marks itself in an unmarked inference counts once") {
  Script script;
  for (const uint32_t kind : {0x101U, 0x181U}) {
    script.mark(1, Kind::kInferenceBegin, kind);
    script.begin(1, "own");
    script.work(1, 7);
    script.end(1, "own");
    script.mark(1, Kind::kInferenceEnd);
  }
  const v1::Process process = script.report();
  CHECK(counts_of(process, "own", kFaults)[0] == 14);
  CHECK(balance_of(process, kFaults).total() == 14);
}

TEST_CASE("Ops that add up to more than was counted make the total an estimate") {
  Script script;
  infer_in_series(script, 1, true, 50);
  infer_in_series(script, 1, false, 5);
  const v1::Process process = script.report();
  CHECK(balance_of(process, kFaults).total() == 100);
  CHECK(balance_of(process, kFaults).method() == v1::METHOD_SCALED);
}

TEST_CASE("A viewer gets no stand-in for an inference that was under way when it came") {
  Script script;
  infer_in_series(script, 1, true, 5);
  script.mark(1, Kind::kInferenceBegin, 0x181);
  script.profile.catch_up(script.now);
  script.profile.add_viewer(1, script.now);
  script.mark(1, Kind::kInferenceEnd);
  infer_in_series(script, 1, false, 5);
  const v1::Process interval = script.report(1);
  CHECK(steady_of(interval).iterations() == 1);
  CHECK(row_of(interval, "op1", v1::STAGE_STEADY).calls() == 1);
  CHECK(row_of(script.report(), "op1").calls() == 3);
}

}  // namespace opstat::profile
