#include "client/model/compare/limit_change.h"

#include "tests/catch.h"

namespace opstat::client {
namespace {

using Limits = std::vector<RunLimit>;
using Names = LimitChange::OldAndNew;

LimitChange change_between(const Limits& before, const Limits& after) {
  std::array<LimitChange::Runs, 2> sides;
  for (const RunLimit& run : before) sides[0].push_back(&run);
  for (const RunLimit& run : after) sides[1].push_back(&run);
  return LimitChange::between(sides, 0.001);
}

// The arguments are milliseconds of samples.
RunLimit sampled_in(uint64_t sse, uint64_t avx2, uint64_t unread = 0, uint64_t neither = 0) {
  ReportRow row;
  row.multiplies = {{{"sse", "f32"}, sse * 1'000'000},
                    {{"avx2", "f32"}, avx2 * 1'000'000},
                    {{"unknown", ""}, unread * 1'000'000},
                    {{"", ""}, neither * 1'000'000}};
  return *RunLimit::of(row);
}

// The arguments are milliseconds of one call, whose work is in step with its floors.
RunLimit timed_at(double wall, double dram, double compute = 0, double cpu_wait = 0) {
  ReportRow row;
  row.calls = 1;
  row.cpu_wait_ns = static_cast<uint64_t>(1e6 * cpu_wait);
  row.work.has_stated = true;
  row.work.flops = static_cast<uint64_t>(1e6 * compute);
  row.work.bytes = static_cast<uint64_t>(1e6 * dram);
  row.work.wall_ns = row.self_ns = static_cast<uint64_t>(1e6 * wall);
  row.work.floor = {
      1e6 * std::max(dram, compute), 1e6 * compute, 1e6 * compute, {0, 0, 0, 1e6 * dram}, true};
  return *RunLimit::of(row);
}

TEST_CASE("A kernel changes only with enough samples and a clear majority in most runs") {
  const Limits sse{sampled_in(200, 0)};
  CHECK(change_between(sse, {sampled_in(10, 190)}).kernel == Names{"sse f32", "avx2 f32"});
  CHECK_FALSE(change_between(sse, {sampled_in(0, 30)}).kernel);
  CHECK(change_between(sse, Limits(6, sampled_in(0, 30))).kernel);
  CHECK_FALSE(change_between(sse, {sampled_in(400, 600)}).kernel);
  CHECK_FALSE(change_between(sse, {sampled_in(0, 600, 400)}).kernel);
  CHECK_FALSE(change_between(sse, {sampled_in(0, 100, 0, 900)}).kernel);
  CHECK_FALSE(change_between({sampled_in(0, 0, 500)}, sse).kernel);

  Limits mostly(5, sampled_in(0, 500));
  mostly[0] = sampled_in(50, 0);
  CHECK(change_between(sse, mostly).kernel);
  mostly[1] = mostly[0];
  CHECK_FALSE(change_between(sse, mostly).kernel);
}

TEST_CASE("A row that hovers between two bounds has not changed") {
  const Limits near(6, timed_at(100, 55));
  CHECK(change_between(near, Limits(6, timed_at(200, 55))).bound == Names{"DRAM", "latency"});
  CHECK_FALSE(change_between(near, Limits(6, timed_at(120, 55))).bound);
  CHECK_FALSE(change_between(near, Limits(6, timed_at(100, 45))).bound);
  CHECK(change_between(near, Limits(6, timed_at(100, 55, 90))).bound == Names{"DRAM", "compute"});
  CHECK_FALSE(change_between(near, Limits(6, timed_at(100, 55, 60))).bound);

  Limits split(6, timed_at(200, 55));
  split[0] = split[1] = near[0];
  CHECK_FALSE(change_between(near, split).bound);
}

TEST_CASE("A busy machine changes no bound") {
  const Limits near(6, timed_at(100, 80));
  CHECK_FALSE(change_between(near, Limits(6, timed_at(400, 80, 0, 300))).bound);
  CHECK_FALSE(change_between({near[0]}, {timed_at(250, 80)}).bound);
  CHECK_FALSE(change_between({near[0]}, {timed_at(900, 80, 0, 300)}).bound);
  CHECK_FALSE(change_between({timed_at(1, 0.8)}, {timed_at(9, 0.8)}).bound);
  CHECK(change_between({near[0]}, {timed_at(900, 80)}).bound == Names{"DRAM", "latency"});
}

}  // namespace
}  // namespace opstat::client
