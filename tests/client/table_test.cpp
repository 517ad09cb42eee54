// Tables with hardware events, from a made-up report, since most machines cannot make a real one.
#include "client/formats/printer.h"
#include "collectors/events/event.h"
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
  const auto parsed = collectors::parse_events(events).value();
  for (uint32_t index = 0; index < parsed.size(); ++index) {
    v1::Event& event = *process.add_events();
    event.set_name(parsed[index].name);
    event.set_generic_name(parsed[index].generic_name);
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

std::vector<std::string> lines_of(std::string_view events, const ViewOptions& options = {}) {
  const std::string table = table_of(report_with(events), options);
  const auto lines = os::split(table, '\n');
  for (const std::string_view line : lines) REQUIRE(os::display_width(line) <= 100);
  return {lines.begin(), lines.end()};
}

}  // namespace

TEST_CASE("The default events fit one table, sorted by cache misses") {
  const auto lines = lines_of("");
  CHECK(lines[1].ends_with("CPU ms  CPU%  WORKERS  IPC  MISSES  MPKI"));
  CHECK(lines[2].starts_with("layer4.1.conv2  conv2d      1x64x112x112"));
  CHECK(lines[2].ends_with("8.10  46.3      50%  1.4    318k   9.1"));
  CHECK(lines[5].starts_with("TOTAL"));
  CHECK(lines[6].starts_with("Counters: user mode."));
}

TEST_CASE("A table can be sorted by a ratio") {
  ViewOptions options;
  options.sort = "IPC";
  CHECK(lines_of("", options)[2].starts_with("maxpool"));
}

TEST_CASE("Events that do not fit go on in a second block") {
  const auto lines = lines_of(
      "L1-dcache-load-misses,L1-icache-load-misses,LLC-load-misses,dTLB-load-misses,branch-misses,"
      "stalled-cycles-backend");
  CHECK(lines[6].empty());
  CHECK(lines[7].starts_with("LAYER"));
  CHECK(lines[7].ends_with("stalled-cycles-backend"));
}

}  // namespace opstat::client
