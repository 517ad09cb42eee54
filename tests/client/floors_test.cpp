// The floors of programs on a machine that the tests cannot have: 64 cores, with AMX.
#include "client/model/explain/explanation.h"
#include "client/model/explain/limit.h"
#include "tests/catch.h"
#include "tests/client/made_up.h"

namespace opstat::client {
namespace {

constexpr uint64_t kSecondNs = 1'000'000'000;

// DRAM gives one thread 10 GB/s, and any team at most 160.
v1::Roofs roofs_of_64_cores() {
  v1::Roofs roofs;
  for (const uint32_t threads : {1, 16, 64}) {
    for (const auto& [isa, type, gops] :
         {std::tuple("avx2", "f32", 50), std::tuple("avx512", "f32", 100),
          std::tuple("amx", "bf16", 2000)}) {
      v1::Roofs::Compute& roof = *roofs.add_compute();
      roof.set_isa(isa);
      roof.set_type(type);
      roof.set_threads(threads);
      roof.mutable_gops()->set_best(gops * static_cast<double>(threads));
    }
    v1::Roofs::Memory& roof = *roofs.add_memory();
    roof.set_level("DRAM");
    roof.set_threads(threads);
    roof.mutable_gbps()->set_best(std::min(10.0 * threads, 160.0));
  }
  return roofs;
}

// One op that runs for a second on each of its callers.
struct Served {
  uint32_t callers = 1;
  uint32_t team = 1;
  double giga_flops = 0;
  double giga_bytes = 0;
  const char* type = "f32";
  const char* isa = "avx512";  // whose multiplications are of f32

  v1::Report report() const {
    MadeUp made;
    v1::Row& row = made.add("op", {{"task-clock", exact_sum(kSecondNs * callers * team)}});
    made.process().mutable_summaries(0)->mutable_time_ns()->set_total(kSecondNs);
    row.mutable_time_ns()->set_self(kSecondNs * callers);
    row.mutable_time_ns()->set_total(kSecondNs * callers);
    row.mutable_work()->set_flops(static_cast<uint64_t>(giga_flops * 1e9));
    row.mutable_work()->set_bytes(static_cast<uint64_t>(giga_bytes * 1e9));
    row.mutable_work()->add_types(type);
    made.add_other_breakdowns();
    v1::Row& samples = *made.process().add_rows() = row;
    samples.set_breakdown(v1::BREAKDOWN_CODE);
    v1::Code& code = *made.process().add_code();
    code.set_isa(isa);
    code.set_type("f32");
    code.set_decoded(true);
    v1::Report all = made.report();
    *all.mutable_roofs() = roofs_of_64_cores();
    add_limits({.explains = true}, all);
    return all;
  }
  Limit limit() const {
    const v1::Report all = report();
    return limit_of(View(all.processes(0), v1::STAGE_ALL, {}).rows.at(0)).value_or(Limit{});
  }
  std::map<std::string, double> advice() const {
    const v1::Report all = report();
    const Explanation explanation(all.processes(0), all.roofs(), {});
    std::map<std::string, double> gains;
    for (const Advice& each : explanation.advice)
      gains[each.kind] = each.gain_ns() / explanation.wall_ns();
    return gains;
  }
};

bool is_about(double found, double expected) { return std::abs(found / expected - 1) < 1e-6; }

}  // namespace

TEST_CASE("a team between two measured ones gets the roofs that it could reach") {
  CHECK(is_about(Served{.team = 8, .giga_flops = 400}.limit().share(), 0.5));
  CHECK(is_about(Served{.team = 8, .giga_bytes = 60}.limit().share(), 0.75));
  CHECK(is_about(Served{.team = 32, .giga_bytes = 120}.limit().share(), 0.75));
}

TEST_CASE("requests at once share the bandwidth of DRAM") {
  const Served server{.callers = 32, .giga_bytes = 144};
  CHECK(is_about(server.limit().share(), 0.9));
  CHECK(server.limit().bound_text() == std::string("DRAM"));
  CHECK(server.advice().contains("saturated-bandwidth"));
}

TEST_CASE("a kernel at the peak of narrower vectors is bound by compute, and gains by the ratio") {
  const Served capped{.giga_flops = 40, .isa = "avx2"};
  CHECK(is_about(capped.limit().share(), 0.4));
  CHECK(capped.limit().bound == Limit::Bound::kCompute);
  CHECK(is_about(capped.advice().at("older-instructions"), 0.5));
  CHECK(Served{.giga_flops = 80}.advice().empty());
  // A product with one vector has no use for wider ones.
  CHECK(Served{.giga_flops = 2, .giga_bytes = 4, .isa = "avx2"}.advice().empty());
}

TEST_CASE("bf16 that is multiplied as f32 is set against AMX, and is emulated") {
  const Served emulated{.giga_flops = 80, .type = "bf16"};
  CHECK(is_about(emulated.limit().share(), 0.04));
  CHECK(is_about(emulated.advice().at("emulated-type"), 0.96));
}

}  // namespace opstat::client
