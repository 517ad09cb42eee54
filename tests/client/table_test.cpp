// Tables with hardware events, from a made-up report, since most machines cannot make a real one.
#include <cmath>

#include "client/model/soundness.h"
#include "client/model/view.h"
#include "client/render/table/report_table.h"
#include "client/render/table/shapes.h"
#include "collectors/events/event.h"
#include "collectors/events/machine.h"
#include "opstat/v1/report.pb.h"
#include "os/text.h"
#include "tests/catch.h"

namespace opstat::client {
namespace {

// Two ops, of which the slower has fewer misses.
v1::Report report_with(std::string_view events) {
  v1::Report report;
  v1::Process& process = *report.add_processes();
  process.set_has_markers(true);
  v1::Summary& summary = *process.add_summaries();
  summary.set_stage(v1::STAGE_ALL);
  for (const uint32_t index : {0U, 1U}) {
    v1::Op& op = *process.add_ops();
    op.set_name(index ? "layer4.1.conv2" : "maxpool");
    op.set_type(index ? "conv2d" : "max_pool2d");
    op.add_details()->set_key("Input 0");
    op.mutable_details(0)->set_value("f32[1,64,112,112]");
    v1::Row& row = *process.add_rows();
    row.set_stage(v1::STAGE_ALL);
    row.set_breakdown(v1::BREAKDOWN_OP);
    row.set_op(index);
    row.set_calls(1);
  }
  const std::map<std::string, std::array<uint64_t, 2>> known{
      {"cycles", {20'000'000, 25'000'000}},
      {"instructions", {42'000'000, 35'000'000}},
      {"cache-misses", {52'000, 318'500}},
      {"task-clock", {9'400'000, 8'100'000}}};
  const auto parsed =
      collectors::parse_events(events,
                               collectors::Machine::discover(TEST_DATA "/machines/sapphire-rapids"))
          .value();
  for (uint32_t index = 0; index < parsed.size(); ++index) {
    v1::Event& event = *process.add_events();
    event.set_name(parsed[index].name);
    event.set_generic_name(parsed[index].generic_name);
    event.set_level(parsed[index].level);
    event.set_meaning(parsed[index].meaning);
    event.set_available(true);
    v1::Balance& balance = *summary.add_balances();
    balance.set_event(index);
    for (v1::Row& row : *process.mutable_rows()) {
      v1::Count& count = *row.add_counts();
      count.set_event(index);
      count.set_self(known.contains(event.name()) ? known.at(event.name())[row.op()] : 1234);
      count.set_workers(count.self() / 2);
      balance.set_total(balance.total() + count.self());
    }
  }
  return report;
}

std::vector<std::string> lines_of(std::string_view events, const Query& query = {}) {
  const std::string table = table_of(report_with(events), query).text();
  const auto lines = os::split(table, '\n');
  for (const std::string_view line : lines) REQUIRE(os::display_width(line) <= 100);
  return {lines.begin(), lines.end()};
}

}  // namespace

TEST_CASE("The default events fit one table, sorted by cache misses") {
  const auto lines = lines_of("");
  CHECK(lines[1].ends_with("CPU ms  CPU%  WORKERS  IPC  L3-MISS  MPKI    MISS%"));
  CHECK(lines[2].starts_with("layer4.1.conv2  conv2d      1x64x112x112"));
  CHECK(lines[2].find("8.10  46.3      50%  1.4     318k   9.1 ") != std::string::npos);
  CHECK(lines[5].starts_with("TOTAL"));
  CHECK(lines[6].ends_with("L3-MISS: L3 misses."));
}

TEST_CASE("A table can be sorted by a ratio") {
  Query query;
  query.sort = SortKey::parse("IPC");
  CHECK(lines_of("", query)[2].starts_with("maxpool"));
}

TEST_CASE("Events that do not fit go on in a second block") {
  const auto lines = lines_of(
      "L1-dcache-load-misses,L1-icache-load-misses,LLC-load-misses,dTLB-load-misses,branch-misses,"
      "stalled-cycles-backend");
  CHECK(lines[6].empty());
  CHECK(lines[7].starts_with("LAYER"));
  CHECK(lines[7].ends_with("stalled-cycles-backend"));
}

TEST_CASE("A legend is left out with its column") {
  const auto has_legend = [](size_t name_width) {
    const std::string wide(30, '1');
    const Page table = Page::table({{"OP", Column::Kind::kText, {std::string(name_width, 'a')}},
                                    {"A", Column::Kind::kNumber, {wide}},
                                    {"PAR", Column::Kind::kExtra, {wide}}});
    return (table + Page::legend("PAR", "Explained.")).text().ends_with("Explained.\n");
  };
  CHECK(has_legend(10));
  CHECK(!has_legend(50));
}

TEST_CASE("Each kind of core's top-down events give the same shares") {
  using Counts = std::map<std::string, uint64_t>;
  const auto check = [](const char* formula, uint32_t width, const Counts& counts) {
    v1::Process process = report_with("task-clock").processes(0);
    process.mutable_top_down()->set_formula(formula);
    process.mutable_top_down()->set_width(width);
    ReportRow row;
    row.counts.emplace_back();
    for (const auto& [name, count] : counts) {
      v1::Event& event = *process.add_events();
      event.set_generic_name(name);
      event.set_available(true);
      row.counts.emplace_back(Sum{count});
    }
    const auto inputs = MetricInputs::of(View(process, v1::STAGE_ALL, {}), row);
    std::vector<long> percents;
    for (const char* key : {"retiring", "bad_speculation", "frontend_bound", "backend_bound"})
      percents.push_back(std::lround(100 * find_metric(key)->compute(inputs).rank().value_or(-1)));
    CHECK(percents == std::vector<long>{40, 10, 20, 30});
  };
  check("skylake", 4,
        {{"cycles", 250},
         {"td-frontend", 200},
         {"td-issued", 460},
         {"td-retired", 400},
         {"td-recovery", 10}});
  check("intel", 0,
        {{"td-slots", 1000}, {"td-frontend", 200}, {"td-backend", 300}, {"td-retired", 400}});
  check("intel", 0,
        {{"td-slots", 1000},
         {"td-frontend", 230},
         {"td-dropped", 30},
         {"td-backend", 250},
         {"td-clears", 10},
         {"td-retired", 400}});
  check("amd", 8,
        {{"cycles", 125},
         {"td-frontend", 200},
         {"td-backend", 300},
         {"td-issued", 500},
         {"td-retired", 400}});
  check("arm", 5,
        {{"cycles", 200},
         {"td-frontend", 200},
         {"td-backend", 300},
         {"td-issued", 50},
         {"td-retired", 40}});
  check("arm-n2", 5,
        {{"cycles", 200},
         {"td-frontend", 400},
         {"td-backend", 300},
         {"td-issued", 50},
         {"td-retired", 40}});
}

TEST_CASE("A shape's cell has the input that tells the most") {
  CHECK(compact_shape("f32[1,3,224,224] f32[64,3,7,7] stride=[2,2]") == "1x3x224x224");
  CHECK(compact_shape("f32[1,12,1,64] f32[1,12,6..13,64]") == "1x12x6..13x64");
  CHECK(compact_shape("f32[1000] bf16[1,512] and others") == "bf16 1x512 +");
  CHECK(compact_shape("a [b") == "a [b");
}

TEST_CASE("--tail shows a kernel unless a layer stands for it") {
  v1::Report report = report_with("task-clock");
  v1::Process& process = *report.mutable_processes(0);
  process.mutable_ops(0)->set_role(v1::Op::ROLE_KERNEL);
  v1::Row& place = *process.add_rows() = process.rows(0);
  place.set_breakdown(v1::BREAKDOWN_PATH);
  v1::Tail& tail = *process.add_tails();
  tail.mutable_median()->set_wall_ns(1000);
  tail.mutable_slowest()->set_wall_ns(9000);
  Query query;
  query.tail = 99;
  CHECK(table_of(report, query).text().find("\nmaxpool") != std::string::npos);
  place.add_path(1);
  CHECK(table_of(report, query).text().find("\nmaxpool") == std::string::npos);
}

TEST_CASE("a report with an index out of range is not sound") {
  const auto is_sound_after = [](auto change) {
    v1::Report report = report_with("task-clock");
    change(*report.mutable_processes(0));
    return is_sound(report);
  };
  using Process = v1::Process&;
  CHECK(is_sound_after([](Process p) { p.mutable_rows(0)->add_path(1); }));
  CHECK(!is_sound_after([](Process p) { p.mutable_rows(0)->add_path(2); }));
  CHECK(!is_sound_after([](Process p) { p.mutable_rows(0)->clear_op(); }));
  CHECK(!is_sound_after([](Process p) { p.mutable_rows(0)->set_breakdown(v1::BREAKDOWN_CODE); }));
  CHECK(!is_sound_after([](Process p) { p.clear_events(); }));
  CHECK(!is_sound_after([](Process p) { p.clear_summaries(); }));
}

}  // namespace opstat::client
