// Reports with hardware events, which most machines cannot count.
#pragma once

#include <nlohmann/json.hpp>

#include "client/model/view.h"
#include "client/render/data/json.h"
#include "client/render/table/report_table.h"

namespace opstat::client {

inline Sum exact_sum(uint64_t count) { return {count, count}; }
inline Sum sampled_sum(uint64_t count, uint64_t error) {
  return {count, count, 0, 0, v1::METHOD_SAMPLED, error};
}
inline Sum scaled_sum(uint64_t count) {
  return {count, count, 0, 0, v1::METHOD_SCALED, std::nullopt};
}
inline Sum partial_sum(uint64_t count, uint64_t calls) {
  return {count, count, 0, calls, v1::METHOD_EXACT, std::nullopt};
}

// A report of ops that have 2,000 calls each. The first op names the events.
class MadeUp {
 public:
  using Counts = std::map<std::string, Sum>;

  MadeUp() {
    process().set_has_markers(true);
    process().set_mode(v1::MODE_SAMPLED);
    process().add_summaries()->set_stage(v1::STAGE_ALL);
    query.by = kByOp;
  }
  explicit MadeUp(const Counts& counts) : MadeUp() { add("op", counts); }

  v1::Process& process() {
    return report_.processes().empty() ? *report_.add_processes() : *report_.mutable_processes(0);
  }

  v1::Row& add(const std::string& name, const Counts& counts) {
    if (process().ops().empty()) add_events(counts);
    v1::Row& row = *process().add_rows();
    row.set_stage(v1::STAGE_ALL);
    row.set_breakdown(query.tree ? v1::BREAKDOWN_PATH : v1::BREAKDOWN_OP);
    row.set_op(static_cast<uint32_t>(process().ops_size()));
    row.set_calls(2000);
    row.mutable_time_ns()->set_self(1'000'000);
    row.mutable_time_ns()->set_total(1'000'000);
    process().set_calls(process().calls() + row.calls());
    process().add_ops()->set_name(name);
    for (v1::Balance& balance : *process().mutable_summaries(0)->mutable_balances()) {
      const auto found = counts.find(process().events(static_cast<int>(balance.event())).name());
      if (found == counts.end()) continue;
      const Sum& sum = found->second;
      v1::Count& count = *row.add_counts();
      count.set_event(balance.event());
      count.set_self(sum.self);
      count.set_total(sum.total);
      count.set_workers(sum.workers);
      count.set_waiting(sum.waiting);
      count.set_partial_calls(sum.partial_calls);
      count.set_method(sum.method);
      if (sum.error) count.set_error(*sum.error);
      if (sum.waiting_error) count.set_waiting_error(*sum.waiting_error);
      balance.set_total(balance.total() + sum.self);
      if (sum.method == v1::METHOD_SCALED) balance.set_method(sum.method);
    }
    return row;
  }

  const v1::Report& report() const { return report_; }
  Page page() const { return table_of(report_, query); }
  bool says(std::string_view words) const {
    std::string text = page().text();
    for (size_t wrap = 0; (wrap = text.find("\n  ")) != std::string::npos;) text.erase(wrap, 2);
    return text.find(words) != std::string::npos;
  }

  // Gives each op's row a twin by shape, thread, phase and path, as the daemon does.
  void add_other_breakdowns() {
    const auto by_op = process().rows();
    for (const v1::Breakdown breakdown :
         {v1::BREAKDOWN_SHAPE, v1::BREAKDOWN_THREAD, v1::BREAKDOWN_PHASE, v1::BREAKDOWN_PATH}) {
      for (const v1::Row& row : by_op) {
        v1::Row& twin = *process().add_rows() = row;
        twin.set_breakdown(breakdown);
        if (breakdown != v1::BREAKDOWN_PATH) twin.clear_path();
      }
    }
    for (int index = 0; index < by_op.size(); ++index) process().mutable_rows(index)->clear_path();
  }

  std::vector<std::string> cells(std::string_view heading) const {
    const Page all = page();
    const std::vector<Column>& columns = all.parts().at(1).columns;
    const auto column = std::ranges::find(columns, heading, &Column::heading);
    return column == columns.end() ? std::vector<std::string>{"no column"} : column->cells;
  }
  std::string cell(std::string_view heading, size_t row = 0) const {
    return cells(heading).at(row);
  }

  nlohmann::json json_of_op() const {
    return nlohmann::json::parse(json_of(report_, {}, false))["processes"][0]["ops"][0];
  }

  Query query;

 private:
  void add_events(const Counts& counts) {
    for (const auto& [name, sum] : counts) {
      v1::Balance& balance = *process().mutable_summaries(0)->add_balances();
      balance.set_event(static_cast<uint32_t>(process().events_size()));
      balance.set_method(v1::METHOD_EXACT);
      v1::Event& event = *process().add_events();
      event.set_name(name);
      event.set_generic_name(name);
      event.set_available(true);
      if (name == "cache-misses") event.set_level("L3");
    }
  }

  v1::Report report_;
};

}  // namespace opstat::client
