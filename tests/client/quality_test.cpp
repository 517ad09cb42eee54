// Ratios and shares of counts that are sampled, scaled or partial.
#include <nlohmann/json.hpp>

#include <random>

#include "client/model/findings.h"
#include "client/model/quantity_text.h"
#include "os/text.h"
#include "tests/catch.h"
#include "tests/client/made_up.h"

namespace opstat::client {
namespace {

std::string ipc_cell(const Sum& instructions, const Sum& cycles) {
  return MadeUp({{"instructions", instructions}, {"cycles", cycles}}).cell("IPC");
}

std::string miss_rate_cell(const Sum& misses, const Sum& references) {
  return MadeUp({{"cache-misses", misses}, {"cache-references", references}}).cell("MISS%");
}

}  // namespace

TEST_CASE("A ratio has the marks of a count") {
  CHECK(ipc_cell(exact_sum(1200), exact_sum(1000)) == "1.2");
  CHECK(ipc_cell(sampled_sum(1200, 12), sampled_sum(1000, 10)) == "~1.2");
  CHECK(ipc_cell(sampled_sum(1200, 144), exact_sum(1000)) == "~1.2±12%");
  // 12% and 5% make 13% in quadrature.
  CHECK(ipc_cell(sampled_sum(1200, 144), sampled_sum(1000, 50)) == "~1.2±13%");
  CHECK(ipc_cell(sampled_sum(100, 210), exact_sum(1000)) == "<0.4");
  CHECK(ipc_cell(scaled_sum(1200), exact_sum(1000)) == "~1.2±?");
}

TEST_CASE("A ratio that cannot be known is no number") {
  CHECK(ipc_cell(exact_sum(1200), sampled_sum(1000, 1000)) == "?");
  CHECK(ipc_cell(exact_sum(1200), sampled_sum(1000, 501)) == "?");
  CHECK(ipc_cell(sampled_sum(0, 50), sampled_sum(0, 50)) == "?");
  CHECK(ipc_cell(partial_sum(1200, 3), exact_sum(1000)) == "?");
  CHECK(ipc_cell(exact_sum(1200), partial_sum(1000, 3)) == "?");
  CHECK(ipc_cell(partial_sum(1200, 2), exact_sum(1000)) == "1.2");  // 1 call in 1,000
  CHECK(ipc_cell(exact_sum(0), exact_sum(0)).empty());
}

TEST_CASE("Chance takes no share past 100%") {
  CHECK(miss_rate_cell(sampled_sum(1085, 2000), sampled_sum(100, 10)) == "?");
  CHECK(miss_rate_cell(sampled_sum(1085, 100), sampled_sum(100, 10)) == "?");
  CHECK(miss_rate_cell(scaled_sum(1085), scaled_sum(100)) == "?");
  CHECK(miss_rate_cell(sampled_sum(105, 10), exact_sum(100)) == "~100±10%");
  CHECK(miss_rate_cell(sampled_sum(10, 15), exact_sum(100)) == "<25");
}

TEST_CASE("A mark is explained only under a table that has it") {
  const auto with_cycles = [](const Sum& cycles) {
    return MadeUp({{"instructions", exact_sum(1200)}, {"cycles", cycles}});
  };
  const MadeUp sure = with_cycles(sampled_sum(1000, 10));
  CHECK(sure.page().markdown().find('?') == std::string::npos);
  const MadeUp unsure = with_cycles(sampled_sum(1000, 900));
  CHECK((unsure.says("? cannot be known") && !unsure.says("±?")));
  const MadeUp scaled({{"instructions", scaled_sum(135'000)}, {"cycles", exact_sum(1000)}});
  CHECK(scaled.cell("INSTR") == "~135k±?");
  CHECK((scaled.says("±? is an estimate") && !scaled.says("cannot be known")));
}

TEST_CASE("A ratio's interval is that of what is left without waiting") {
  Sum instructions = sampled_sum(10'000, 400);
  instructions.waiting = 8000;
  instructions.waiting_error = 350;
  CHECK(ipc_cell(instructions, exact_sum(1000)) == "~2.0±20%");
  CHECK(ipc_cell(exact_sum(1000), instructions) == "~0.5±20%");
  instructions.waiting = 9700;
  CHECK(ipc_cell(exact_sum(1000), instructions) == "?");
}

TEST_CASE("A row of a tree has the quality of the ops nested in it") {
  const auto outer_row = [](const MadeUp::Counts& inner) {
    MadeUp report;
    report.query.tree = true;
    Sum own = exact_sum(100);
    own.total = 1000;
    report.add("outer", {{"instructions", own}, {"cycles", own}});
    report.add("inner", inner).add_path(0);
    return report.cell("INSTR") + " " + report.cell("IPC");
  };
  const Sum exact = exact_sum(900);
  CHECK(outer_row({{"instructions", exact}, {"cycles", exact}}) == "1000 1.0");
  CHECK(outer_row({{"instructions", sampled_sum(900, 200)}, {"cycles", exact}}) ==
        "~1000±20% ~1.0±20%");
  CHECK(outer_row({{"instructions", partial_sum(900, 50)}, {"cycles", exact}}) == ">1000 ?");
  CHECK(outer_row({{"cycles", exact}}) == ">1000 ?");
}

TEST_CASE("A sum of rows is a lower bound if one of them was not counted") {
  for (const char* uncounted : {"a", "c"}) {
    MadeUp report;
    const MadeUp::Counts both{{"instructions", exact_sum(1200)}, {"cycles", exact_sum(1000)}};
    report.add("b", both);
    report.add(uncounted, {{"cycles", exact_sum(1000)}});
    if (*uncounted == 'a') report.process().mutable_rows()->SwapElements(0, 1);
    report.query.filter = "neither";
    CHECK(report.cell("LAYER") == "(2 more)");
    CHECK(report.cell("INSTR") == ">1200");
    CHECK(report.cell("CYCLES") == "2000");
    CHECK(report.cell("IPC") == "?");
  }
}

TEST_CASE("What is unattributed has no ratios") {
  MadeUp report({{"instructions", sampled_sum(1200, 12)}, {"cycles", sampled_sum(1000, 10)}});
  for (v1::Balance& balance : *report.process().mutable_summaries(0)->mutable_balances())
    balance.set_unattributed(7);
  CHECK(report.cell("LAYER", 2) == "(unattributed)");
  CHECK(report.cell("IPC", 2).empty());
}

TEST_CASE("Shares of sampled CPU time have their marks") {
  Sum cpu = sampled_sum(10'000, 1000);
  cpu.workers = 5000;
  MadeUp report({{"task-clock", cpu}});
  report.add("rare", {{"task-clock", sampled_sum(100, 300)}});
  report.add("partial", {{"task-clock", partial_sum(9900, 50)}});
  CHECK(report.cell("CPU%", 0) == "~50±10%");
  CHECK(report.cell("CPU%", 1) == ">49.5");
  CHECK(report.cell("CPU%", 2) == "<2.0");
  // 384 samples, of which half are the workers', tell that share within 5 points.
  CHECK(report.cell("WORKERS", 0) == "~50%±10%");
  CHECK(report.cell("WORKERS", 1) == "?");
  CHECK(report.cell("WORKERS", 2) == "?");
}

TEST_CASE("Neither the order nor a finding comes from a ratio that is not known") {
  const auto counts = [](const Sum& misses, const Sum& instructions) {
    return MadeUp::Counts{{"cache-misses", misses}, {"instructions", instructions}};
  };
  MadeUp report;
  report.add("no denominator", counts(sampled_sum(90'000, 900), sampled_sum(1000, 900)));
  report.add("may be nothing", counts(sampled_sum(90'000, 95'000), sampled_sum(100'000, 900)));
  report.add("few", counts(sampled_sum(2000, 20), sampled_sum(1'000'000, 900)));
  report.query.sort = SortKey::parse("mpki");
  CHECK(report.cell("LAYER", 0) == "few");
  CHECK(report.cell("LAYER", 2) == "no denominator");
  report.add("no interval", counts(scaled_sum(90'000), scaled_sum(100'000)));
  CHECK(find_findings(report.process(), report.query).empty());
  report.add("many", counts(sampled_sum(90'000, 9000), exact_sum(500'000)));
  CHECK(report.says("Many misses: many (20% of the ops' time) has ~180±10% L3 misses"));
}

TEST_CASE("JSON has a derived figure's quality beside its plain value") {
  const nlohmann::json op = MadeUp({{"instructions", sampled_sum(1000, 100)},
                                    {"cycles", exact_sum(500)},
                                    {"cache-misses", scaled_sum(20)},
                                    {"cache-references", sampled_sum(30, 40)}})
                                .json_of_op();
  CHECK(op["derived"] == nlohmann::json{{"ipc", 2.0}, {"mpki", 20.0}});
  CHECK(op["derived_method"] == nlohmann::json{{"ipc", "sampled"}, {"mpki", "scaled"}});
  CHECK(op["derived_error"].size() == 1);
  CHECK(std::abs(op["derived_error"]["ipc"].get<double>() - 0.2) < 1e-12);
}

TEST_CASE("Top-down shares from events that took turns say so") {
  const auto made_of = [](Sum (*sum)(uint64_t)) {
    MadeUp report({{"cycles", sum(1000)}, {"td-frontend", sum(200)}});
    report.process().mutable_top_down()->set_formula("stalls");
    report.process().mutable_top_down()->set_width(1);
    return report;
  };
  CHECK(made_of(scaled_sum).cell("FRONT%") == "~20.0±?");
  CHECK(made_of(scaled_sum).says("different turns"));
  CHECK(made_of(exact_sum).cell("FRONT%") == "20.0");
  CHECK(made_of(exact_sum).cell("BACK%").empty());
  CHECK(!made_of(exact_sum).says("different turns"));
}

TEST_CASE("The default events fit one block when every figure has a wide interval") {
  const auto rough = [](uint64_t count) { return sampled_sum(count, count / 4); };
  Sum cpu = rough(123'450'000);
  cpu.workers = cpu.self / 2;
  cpu.waiting = cpu.self / 3;
  MadeUp report;
  v1::Row& row =
      report.add("transformer.h.11.attention.output.dense", {{"cycles", rough(250'000'000)},
                                                             {"instructions", rough(350'000)},
                                                             {"cache-references", rough(400'000)},
                                                             {"cache-misses", rough(99'000)},
                                                             {"task-clock", cpu},
                                                             {"page-faults", rough(12'345)}});
  row.set_shape("f32[1,64,112,112]");
  report.process().mutable_ops(0)->set_type("scaled_dot_product_attention");
  const std::string text = report.page().text();
  INFO(text);
  const auto lines = os::split(text, '\n');
  CHECK(std::ranges::count_if(lines, [](auto line) { return line.starts_with("LAYER"); }) == 1);
  CHECK(os::display_width(lines[2]) <= 100);
  for (const char* heading : {"WALL", "CPU", "IPC", "L3-MISS", "MPKI"})
    CHECK(lines[1].find(heading) != std::string::npos);
}

TEST_CASE("The intervals of ratios and shares hold the truth about 95% of the time") {
  constexpr int kTrials = 4000;
  std::mt19937_64 random(7);
  // Samples that come by chance, with the interval that the daemon gives their count.
  const auto draw = [&](double mean) {
    const double samples = std::poisson_distribution<int>(mean)(random);
    return Quantity{Quantity::State::kKnown, samples, v1::METHOD_SAMPLED,
                    1.96 * std::sqrt(samples + 1)};
  };
  const auto coverage = [&](double truth, const auto& estimate) {
    int known = 0;
    int held = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      const Quantity figure = estimate();
      known += figure.is_known();
      held += figure.is_known() && std::abs(figure.value - truth) <= *figure.error;
    }
    REQUIRE(known > kTrials / 2);
    return static_cast<double>(held) / known;
  };
  for (const auto& means : {std::pair(2000.0, 5000.0), std::pair(30.0, 5000.0),
                            std::pair(2000.0, 25.0), std::pair(20.0, 40.0)}) {
    const double a = means.first;
    const double b = means.second;
    const auto share = [&] {
      const Quantity part = draw(a);
      return share_of(part, part + draw(b));
    };
    for (const double held :
         {coverage(a / b, [&] { return draw(a) / draw(b); }), coverage(a / (a + b), share)}) {
      INFO(a << " and " << b);
      CHECK(held > 0.93);
      CHECK(held < 0.98);
    }
  }
}

}  // namespace opstat::client
