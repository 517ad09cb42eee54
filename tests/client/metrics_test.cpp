// The table of metrics: each entry shows everywhere, and has the value that arithmetic gives.
#include "client/model/compare/gate.h"
#include "client/model/ranking.h"
#include "client/render/data/csv.h"
#include "client/render/data/diff_data.h"
#include "client/render/html/html.h"
#include "client/render/table/diff_table.h"
#include "client/render/top/op_fields.h"
#include "os/text.h"
#include "tests/catch.h"
#include "tests/client/made_up.h"

namespace opstat::client {
namespace {

void state_work(v1::Row& row, uint64_t flops, uint64_t bytes) {
  row.mutable_work()->set_flops(flops);
  row.mutable_work()->set_bytes(bytes);
}

// Two ops of 1 ms each, which differ in every metric.
MadeUp with_every_input(const char* first = "a", const char* second = "b") {
  std::map<std::string, std::array<uint64_t, 2>> counts{{"cycles", {1000, 4000}},
                                                        {"instructions", {2000, 2500}},
                                                        {"cache-references", {50, 60}},
                                                        {"cache-misses", {10, 30}},
                                                        {"branches", {400, 500}},
                                                        {"branch-misses", {4, 50}},
                                                        {"td-slots", {1000, 1000}},
                                                        {"td-frontend", {200, 100}},
                                                        {"td-backend", {300, 600}},
                                                        {"td-retired", {400, 250}},
                                                        {"dram-bytes", {6'000'000, 2'000'000}}};
  for (const Metric& metric : all_metrics()) {
    for (const std::string_view event : os::split(metric.events, ',')) {
      if (!event.empty() && event != "topdown")
        counts.try_emplace(std::string(event), std::array<uint64_t, 2>{7, 100 + counts.size()});
    }
  }
  MadeUp made;
  made.process().mutable_top_down()->set_formula("intel");
  for (const size_t op : {0U, 1U}) {
    MadeUp::Counts own;
    for (const auto& [event, of_ops] : counts) own[event] = exact_sum(of_ops[op]);
    state_work(made.add(op ? second : first, own), op ? 1'000'000 : 8'000'000,
               op ? 4'000'000 : 2'000'000);
  }
  made.add_other_breakdowns();
  return made;
}

nlohmann::json process_json(const MadeUp& made) {
  return nlohmann::json::parse(json_of(made.report(), {}, false))["processes"][0];
}

std::string csv_cell(const MadeUp& made, const std::string& heading) {
  const auto [header, records] = csv_of(made.report(), made.query);
  const auto headings = os::split(os::trim(header), ',');
  const auto column = static_cast<size_t>(std::ranges::find(headings, heading) - headings.begin());
  return std::string(os::split(os::split(records, '\n').front(), ',').at(column));
}

std::vector<std::string> cells_in_top(const MadeUp& made, std::string_view heading) {
  const top::Listing listing(std::make_shared<const v1::Process>(made.report().processes(0)),
                             made.query);
  for (const top::Field& field :
       top::op_fields(listing, 0, 10, top::closing_rows(listing), nullptr)) {
    if (field.column.heading == heading) return field.column.cells;
  }
  return {"no column"};
}

Comparison compared(const MadeUp& before, const MadeUp& after) {
  return Comparison::of({{{Run::of(before.report(), before.query).value()},
                          {Run::of(after.report(), after.query).value()}}},
                        {})
      .value();
}

int gate_status(const Comparison& comparison, const std::string& rule) {
  const std::vector rules{Rule::parse(rule).value()};
  return Gate::judge(rules, comparison, false).value().exit_code();
}

}  // namespace

TEST_CASE("Each metric has the value that arithmetic gives") {
  const nlohmann::json derived = process_json(with_every_input())["ops"][1]["derived"];
  const std::map<std::string, double> expected{{"ipc", 2},
                                               {"mpki", 5},
                                               {"miss_rate", 0.2},
                                               {"branch_miss_rate", 0.01},
                                               {"retiring", 0.4},
                                               {"bad_speculation", 0.1},
                                               {"frontend_bound", 0.2},
                                               {"backend_bound", 0.3},
                                               {"gflops", 8},
                                               {"gbps", 2},
                                               {"flops_per_byte", 4},
                                               {"traffic", 3}};
  for (const auto& entry : expected) {
    INFO(entry.first);
    CHECK(std::abs(derived.at(entry.first).get<double>() - entry.second) < 1e-12);
  }
}

TEST_CASE("Each metric shows in every format, for every breakdown") {
  MadeUp made = with_every_input();
  const nlohmann::json json = process_json(made);
  for (const Metric& metric : all_metrics()) {
    INFO(metric.key);
    CHECK(json["paths"][0]["derived"].contains(metric.key));
    for (const Breakdown& by : breakdowns()) {
      if (!by.is_of_ops_or_groups()) continue;
      INFO(by.name);
      made.query.by = &by;
      const nlohmann::json& row = json[by.json_key][0];
      const double value = row["derived"].at(metric.key);
      CHECK(row["derived_method"].at(metric.key) == "exact");
      CHECK(row["derived_error"].at(metric.key) == 0);
      CHECK(std::stod(csv_cell(made, metric.key)) == value);
      CHECK(csv_cell(made, std::string(metric.key) + ":method") == "exact");
      const std::string cell = made.cell(metric.heading);
      CHECK(std::abs(std::stod(cell) - value * (metric.unit == Metric::Unit::kShare ? 100 : 1)) <
            0.051);
      CHECK(cells_in_top(made, metric.heading).front() == cell);
      CHECK(html_of(made.report(), made.query)
                .find(fmt::format(R"("heading":"{}")", metric.heading)) != std::string::npos);
    }
  }
}

TEST_CASE("Each metric can be sorted by, compared and gated") {
  MadeUp made = with_every_input();
  const nlohmann::json ops = process_json(made)["ops"];
  const MadeUp swapped = with_every_input("b", "a");
  for (const Metric& metric : all_metrics()) {
    INFO(metric.key);
    const std::string key = metric.key;
    const double of_a = ops[1]["derived"].at(key);
    const double of_b = ops[0]["derived"].at(key);
    made.query.sort = SortKey::parse(key);
    CHECK(check_sort(made.query, made.report()).has_value());
    CHECK(made.cell("LAYER") == (of_a > of_b ? "a" : "b"));
    CHECK(made.says(metric.heading));

    Comparison changed = compared(made, swapped);
    const auto diff = nlohmann::json::parse(diff_json(changed, {}));
    CHECK(diff["ops"][0]["metrics"][key]["old"] == of_a);
    CHECK(diff["ops"][0]["metrics"][key]["new"] == of_b);
    changed.rank_by(changed.find_metric(key).value());
    CHECK(diff_table(changed, {"", ""}, {}).text().find(fmt::format("OLD {}", metric.heading)) !=
          std::string::npos);
    CHECK(gate_status(changed, key + ">+1%") == 1);
    CHECK(gate_status(changed, "total " + key + ">+1%") == 0);
    CHECK(gate_status(compared(made, made), key + "<-1%") == 0);
  }
}

TEST_CASE("A sum counts the work of nested ops once") {
  MadeUp made;
  v1::Row& wrapper = made.add("wrapper", {{"cycles", exact_sum(10)}});
  wrapper.mutable_time_ns()->set_total(3'000'000);
  state_work(wrapper, 6'000'000, 3'000'000);
  v1::Row& kernel = made.add("kernel", {{"cycles", exact_sum(9)}});
  state_work(kernel, 6'000'000, 3'000'000);
  kernel.add_path(0);
  made.add("copy", {{"cycles", exact_sum(8)}}).add_path(0);
  made.add_other_breakdowns();
  for (const char* array : {"types", "threads", "phases"}) {
    CHECK(process_json(made)[array][0]["derived"] ==
          nlohmann::json{{"gflops", 2.0}, {"gbps", 1.0}, {"flops_per_byte", 2.0}});
  }
}

TEST_CASE("Traffic has the reads of nested ops, as the stated bytes do") {
  MadeUp made;
  v1::Row& wrapper = made.add("wrapper", {{"dram-bytes", exact_sum(1'000'000)}});
  wrapper.mutable_time_ns()->set_total(2'000'000);
  wrapper.mutable_counts(0)->set_total(8'000'000);
  state_work(wrapper, 1, 2'000'000);
  made.add("inner", {{"dram-bytes", exact_sum(7'000'000)}}).add_path(0);
  made.add_other_breakdowns();
  const nlohmann::json json = process_json(made);
  for (const nlohmann::json& op : json["ops"])
    CHECK(op["derived"].value("traffic", 0.0) == (op["name"] == "wrapper" ? 4 : 0));
  CHECK(json["phases"][0]["derived"]["traffic"] == 4);
  made.query.by = kByThread;
  made.query.filter = "wrapper";
  CHECK(made.cell("TRAFFIC") == "?");
}

TEST_CASE("A sum is a lower bound if the op that states a nested op's work is filtered out") {
  MadeUp made;
  state_work(made.add("outer", {{"cycles", exact_sum(10)}}), 5'000'000, 1000);
  made.add("chosen inner", {{"cycles", exact_sum(9)}}).add_path(0);
  state_work(made.add("chosen beside", {{"cycles", exact_sum(8)}}), 6'000'000, 1000);
  made.add_other_breakdowns();
  made.query.by = kByThread;
  made.query.filter = "chosen";
  CHECK(made.cell("GFLOP/s") == ">3.0");
}

TEST_CASE("A sum over calls of which some state no work has only lower bounds") {
  MadeUp made;
  state_work(made.add("layer.0", {{"cycles", exact_sum(10)}}), 8'000'000, 2'000'000);
  made.add("layer.1", {{"cycles", exact_sum(9)}});
  made.add_other_breakdowns();
  const MadeUp by_op = made;
  for (const Breakdown& by : breakdowns()) {
    if (!by.has_groups()) continue;
    INFO(by.name);
    made.query.by = &by;
    CHECK(made.cell("GFLOP/s") == ">4.0");
    CHECK(made.cell("FLOP/B").empty());
    CHECK(made.says("> before a rate is a lower bound"));
    CHECK(csv_cell(made, "gflops").empty());
    CHECK(process_json(made)[by.json_key][0]["derived"].empty());
  }
  // The gate judges the op that has a rate, and has nothing to judge in the total.
  CHECK(gate_status(compared(by_op, by_op), "gflops<-5%") == 0);
  CHECK(gate_status(compared(by_op, by_op), "total gflops<-5%") == 2);
}

TEST_CASE("A layer has no rate if one of its kernels states work for only some calls") {
  MadeUp made;
  made.add("layer", {{"cycles", exact_sum(1)}});
  v1::Row& first = made.add("conv", {{"cycles", exact_sum(1)}});
  state_work(first, 6'000'000, 1000);
  first.add_path(0);
  made.add("matmul", {{"cycles", exact_sum(1)}}).add_path(0);
  made.add("model", {{"cycles", exact_sum(1)}});
  for (const int op : {1, 2}) made.process().mutable_ops(op)->set_role(v1::Op::ROLE_KERNEL);
  made.process().mutable_rows(0)->add_path(3);
  made.add_other_breakdowns();
  CHECK(process_json(made)["layers"][0]["derived"]["gflops"] == 2.0);

  v1::Row& one_shape = *made.process().add_rows() = made.process().rows(2);
  one_shape.set_breakdown(v1::BREAKDOWN_SHAPE);
  state_work(one_shape, 500, 500);
  const nlohmann::json layer = process_json(made)["layers"][0];
  CHECK((layer["name"] == "layer" && layer["derived"].empty() && !layer.contains("work")));
}

TEST_CASE("Where views state that they do nothing, a kernel that states no work is no view") {
  MadeUp made;
  made.add("layer", {{"cycles", exact_sum(1)}});
  const auto add_kernel = [&](const char* name, std::vector<uint32_t> path) -> v1::Row& {
    v1::Row& row = made.add(name, {{"cycles", exact_sum(1)}});
    row.mutable_path()->Add(path.begin(), path.end());
    made.process().mutable_ops(static_cast<int>(row.op()))->set_role(v1::Op::ROLE_KERNEL);
    return row;
  };
  state_work(add_kernel("conv", {0}), 6'000'000, 2'000'000);
  state_work(add_kernel("reorder", {0, 1}), 0, 1'000'000);
  state_work(add_kernel("reshape", {0}), 0, 0);
  state_work(add_kernel("copy", {0, 3}), 0, 400'000);
  const auto work_of_layer = [&] {
    const auto model = static_cast<uint32_t>(made.process().ops_size());
    made.add("model", {{"cycles", exact_sum(1)}});
    made.process().mutable_rows(0)->add_path(model);
    made.add_other_breakdowns();
    const nlohmann::json layer = process_json(made)["layers"][0];
    REQUIRE(layer["name"] == "layer");
    return layer.value("work", nlohmann::json());
  };
  SECTION("A copy counts inside a view, and not inside a convolution") {
    CHECK(work_of_layer() == nlohmann::json{{"flops", 3000}, {"bytes", 1200}});  // of 2,000 calls
  }
  SECTION("What a kernel fills is not all of its work") {
    add_kernel("sort", {0});
    state_work(add_kernel("fill", {0, 5}), 0, 8);
    CHECK(work_of_layer().is_null());
  }
}

TEST_CASE("A rate is as good as the times are") {
  MadeUp made = with_every_input();
  made.process().mutable_ops(1)->set_role(v1::Op::ROLE_ESTIMATED);
  CHECK(made.cell("GB/s") == "~4.0±?");
  made.process().set_mode(v1::MODE_SIMULATED);
  CHECK(made.cell("GB/s").empty());
  CHECK(made.cell("FLOP/B", 1) == "4.0");
}

TEST_CASE("A gate takes a count as counted well just where a ratio does") {
  for (const uint64_t partial_calls : {2U, 3U}) {  // of 2,000
    const MadeUp made(
        {{"instructions", partial_sum(1200, partial_calls)}, {"cycles", exact_sum(1000)}});
    CHECK(made.cell("IPC") == (partial_calls == 2 ? "1.2" : "?"));
    for (const char* rule : {"instructions>+1%", "ipc<-1%"})
      CHECK(gate_status(compared(made, made), rule) == (partial_calls == 2 ? 0 : 2));
  }
}

TEST_CASE("MPKI is not compared between runs whose misses are of different caches") {
  const auto counting = [](const char* misses) {
    return MadeUp({{"instructions", exact_sum(1000)}, {misses, exact_sum(10)}});
  };
  CHECK(compared(counting("l2-misses"), counting("l2-misses")).find_metric("mpki").has_value());
  CHECK(!compared(counting("l2-misses"), counting("l1d-misses")).find_metric("mpki").has_value());
}

TEST_CASE("The total's ratios leave out waiting, in the table and in top, whatever the rows") {
  const auto with_waiting = [](uint64_t count, uint64_t waiting) {
    Sum sum = exact_sum(count);
    sum.waiting = waiting;
    return sum;
  };
  MadeUp made;
  for (const char* op : {"a", "b"}) {
    made.add(op, {{"instructions", with_waiting(11'000, 9000)},
                  {"cycles", with_waiting(10'000, 9000)},
                  {"cache-misses", exact_sum(10)}});
  }
  made.add_other_breakdowns();
  for (const Breakdown& by : breakdowns()) {
    for (const bool tree : {false, true}) {
      if (!by.is_of_ops_or_groups()) continue;
      INFO(by.name << (tree ? " as a tree" : ""));
      made.query = made.query.with(&by, tree);
      CHECK((made.cells("IPC").back() == "2.0" && cells_in_top(made, "IPC").back() == "2.0"));
      CHECK((made.cells("MPKI").back() == "5.0" && cells_in_top(made, "MPKI").back() == "5.0"));
    }
  }
}

TEST_CASE("A group with an op that was not counted is partial in every format") {
  MadeUp made;
  made.add("layer.0", {{"page-faults", exact_sum(3000)}, {"cycles", exact_sum(1)}});
  made.add("layer.1", {{"cycles", exact_sum(1)}});
  made.add_other_breakdowns();
  for (const Breakdown& by : breakdowns()) {
    if (!by.has_groups()) continue;
    INFO(by.name);
    made.query.by = &by;
    CHECK(made.cell("FAULTS") == ">3000");
    CHECK(cells_in_top(made, "FAULTS/s").front().starts_with('>'));
    CHECK(csv_cell(made, "page-faults:partial_calls") == "2000");
    const nlohmann::json counter = process_json(made)[by.json_key][0]["counters"]["page-faults"];
    CHECK((counter["partial_calls"] == 2000 && !counter.contains("error")));
  }
  made.query.by = kByType;
  CHECK(gate_status(compared(made, made), "page-faults>+1%") == 2);
}

}  // namespace opstat::client
