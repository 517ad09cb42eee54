#include "client/model/process_sum.h"

#include <map>

#include "profile/aggregate/shape_range.h"

namespace opstat::client {
namespace {

using Summaries = google::protobuf::RepeatedPtrField<v1::Summary>;
using Rows = google::protobuf::RepeatedPtrField<v1::Row>;

void add_times(const v1::Times& added, v1::Times& sum) {
  v1::Times both;
  both.set_total(sum.total() + added.total());
  both.set_self(sum.self() + added.self());
  both.set_min(std::min(sum.min(), added.min()));
  both.set_max(std::max(sum.max(), added.max()));
  sum = both;
}

template <typename Entry>
Entry* find_event(google::protobuf::RepeatedPtrField<Entry>& entries, uint32_t event) {
  const auto found = std::ranges::find(entries, event, &Entry::event);
  return found == entries.end() ? nullptr : &*found;
}

void add_balance(const v1::Balance& added, v1::Balance& sum) {
  sum.set_total(sum.total() + added.total());
  sum.set_outside_ops(sum.outside_ops() + added.outside_ops());
  sum.set_unattributed(sum.unattributed() + added.unattributed());
  sum.set_marker_overhead(sum.marker_overhead() + added.marker_overhead());
  sum.set_method(weaker(sum.method(), added.method()));
  if (added.has_total_error())
    sum.set_total_error(in_quadrature(sum.total_error(), added.total_error()));
  if (added.has_outside_ops_error())
    sum.set_outside_ops_error(in_quadrature(sum.outside_ops_error(), added.outside_ops_error()));
  sum.set_code_error(in_quadrature(sum.code_error(), added.code_error()));
  sum.set_partial(sum.partial() || added.partial());
}

void add_cost(const v1::Cost& added, v1::Cost& sum) {
  sum.set_hook_ns(sum.hook_ns() + added.hook_ns());
  sum.set_hook_around_ns(sum.hook_around_ns() + added.hook_around_ns());
  sum.set_attach_ns(sum.attach_ns() + added.attach_ns());
  sum.set_fault_records(sum.fault_records() + added.fault_records());
  sum.set_samples(sum.samples() + added.samples());
  sum.set_switches(sum.switches() + added.switches());
}

// Returns its index.
uint32_t add_summary(const v1::Summary& added, Summaries& all) {
  const auto sum = std::ranges::find_if(all, [&](const v1::Summary& each) {
    return each.stage() == added.stage() && each.has_phase() == added.has_phase() &&
           each.phase() == added.phase();
  });
  const auto index = static_cast<uint32_t>(sum - all.begin());
  if (sum == all.end()) {
    *all.Add() = added;
    return index;
  }
  const uint64_t longer_ns = std::max(sum->time_ns().total(), added.time_ns().total());
  add_times(added.time_ns(), *sum->mutable_time_ns());
  // The processes run side by side.
  if (added.iterations() == 0) sum->mutable_time_ns()->set_total(longer_ns);
  sum->set_iterations(sum->iterations() + added.iterations());
  sum->set_unmarked_iterations(sum->unmarked_iterations() + added.unmarked_iterations());
  add_cost(added.cost(), *sum->mutable_cost());
  sum->set_tokens(sum->tokens() + added.tokens());
  for (const v1::Balance& balance : added.balances()) {
    v1::Balance* known = find_event(*sum->mutable_balances(), balance.event());
    known ? add_balance(balance, *known) : void(*sum->add_balances() = balance);
  }
  return index;
}

void add_count(const v1::Count& added, v1::Count& sum) {
  sum.set_total(sum.total() + added.total());
  sum.set_self(sum.self() + added.self());
  sum.set_workers(sum.workers() + added.workers());
  sum.set_waiting(sum.waiting() + added.waiting());
  sum.set_partial_calls(sum.partial_calls() + added.partial_calls());
  sum.set_calls_with_any(sum.calls_with_any() + added.calls_with_any());
  sum.set_method(weaker(sum.method(), added.method()));
  if (added.has_waiting_error())
    sum.set_waiting_error(in_quadrature(sum.waiting_error(), added.waiting_error()));
  sum.has_error() && added.has_error() ? sum.set_error(in_quadrature(sum.error(), added.error()))
                                       : sum.clear_error();
}

void add_work(const v1::Work& added, v1::Work& sum) {
  const auto lacks_type = [](const v1::Work& work) { return work.flops() && work.types().empty(); };
  if (lacks_type(sum) || lacks_type(added)) {
    sum.clear_types();
  } else {
    for (const std::string& type : added.types()) {
      if (std::ranges::count(sum.types(), type) == 0) sum.add_types(type);
    }
  }
  sum.set_flops(sum.flops() + added.flops());
  sum.set_bytes(sum.bytes() + added.bytes());
  sum.set_weight_bytes(sum.weight_bytes() + added.weight_bytes());
  sum.set_kv_cache_bytes(sum.kv_cache_bytes() + added.kv_cache_bytes());
  sum.set_activation_bytes(sum.activation_bytes() + added.activation_bytes());
}

void add_row(v1::Row added, v1::Row& sum) {
  // What only one of the two has counted is a lower bound.
  for (const auto& [lacking, other] : {std::pair(&sum, &added), std::pair(&added, &sum)}) {
    for (const v1::Count& count : other->counts()) {
      if (find_event(*lacking->mutable_counts(), count.event())) continue;
      v1::Count& none = *lacking->add_counts();
      none.set_event(count.event());
      lacking->calls() ? none.set_partial_calls(lacking->calls()) : none.set_error(0);
    }
  }
  for (v1::Count& count : *sum.mutable_counts())
    add_count(*find_event(*added.mutable_counts(), count.event()), count);
  if (sum.has_work() && added.has_work()) {
    add_work(added.work(), *sum.mutable_work());
  } else {
    sum.clear_work();
  }
  sum.set_calls(sum.calls() + added.calls());
  sum.set_estimated_calls(sum.estimated_calls() + added.estimated_calls());
  sum.set_cpu_wait_ns(sum.cpu_wait_ns() + added.cpu_wait_ns());
  add_times(added.time_ns(), *sum.mutable_time_ns());
  sum.clear_distribution();
  profile::ShapeRange shapes(sum.shape());
  shapes.merge(profile::ShapeRange(added.shape()));
  sum.set_shape(shapes.text());
}

class ProcessSum {
 public:
  explicit ProcessSum(const v1::Process& first) {
    sum.set_command(first.command());
    sum.set_mode(first.mode());
    sum.set_scope(first.scope());
    sum.set_has_markers(true);
    *sum.mutable_events() = first.events();
    *sum.mutable_runtimes() = first.runtimes();
    if (first.has_top_down()) *sum.mutable_top_down() = first.top_down();
    if (first.has_record_prices()) *sum.mutable_record_prices() = first.record_prices();
    if (first.has_pod()) *sum.mutable_pod() = first.pod();
    if (first.has_quota()) *sum.mutable_quota() = first.quota();
  }

  void add(const v1::Process& process) {
    add_facts(process);
    std::vector<uint32_t> ops;
    for (const v1::Op& op : process.ops()) {
      const auto [entry, added] = ops_.try_emplace({op.name(), op.type()}, sum.ops_size());
      if (added) *sum.add_ops() = op;
      ops.push_back(entry->second);
    }
    for (const v1::Summary& summary : process.summaries())
      add_summary(summary, *sum.mutable_summaries());
    std::vector<uint32_t> parts;
    for (const v1::Summary& part : process.parts())
      parts.push_back(add_summary(part, *sum.mutable_parts()));
    for (const v1::Row& row : process.rows()) place(row, ops, *sum.mutable_rows());
    for (v1::Row row : process.part_rows()) {
      row.set_part(parts[row.part()]);
      place(std::move(row), ops, *sum.mutable_part_rows());
    }
    sum.mutable_code()->MergeFrom(process.code());
  }

  v1::Process sum;

 private:
  void add_facts(const v1::Process& process) {
    if (process.pod().SerializeAsString() != sum.pod().SerializeAsString()) sum.clear_pod();
    sum.set_running(sum.running() || process.running());
    sum.set_calls(sum.calls() + process.calls());
    sum.set_thread_count(sum.thread_count() + process.thread_count());
    sum.set_threads_at_once(sum.threads_at_once() + process.threads_at_once());
    sum.set_lost_calls(sum.lost_calls() + process.lost_calls());
    sum.set_unmatched_markers(sum.unmatched_markers() + process.unmatched_markers());
    sum.set_incomplete_calls(sum.incomplete_calls() + process.incomplete_calls());
    sum.set_open_calls(sum.open_calls() + process.open_calls());
    sum.mutable_threads()->MergeFrom(process.threads());
    sum.mutable_misuses()->MergeFrom(process.misuses());
    for (const std::string& note : process.notes()) {
      if (std::ranges::count(sum.notes(), note) == 0) sum.add_notes(note);
    }
    if (!process.has_coverage()) return;
    const bool is_first = !sum.has_coverage();
    v1::Coverage& coverage = *sum.mutable_coverage();
    coverage.set_cpu_ns(coverage.cpu_ns() + process.coverage().cpu_ns());
    coverage.set_in_ops_ns(coverage.in_ops_ns() + process.coverage().in_ops_ns());
    coverage.set_is_small((is_first || coverage.is_small()) && process.coverage().is_small());
  }

  void place(v1::Row row, const std::vector<uint32_t>& ops, Rows& rows) {
    if (row.has_op()) row.set_op(ops[row.op()]);
    for (uint32_t& op : *row.mutable_path()) op = ops[op];
    if (row.breakdown() == v1::BREAKDOWN_CODE)
      row.set_code(row.code() + static_cast<uint32_t>(sum.code_size()));
    v1::Row key = row;
    for (const auto clear :
         {&v1::Row::clear_calls, &v1::Row::clear_time_ns, &v1::Row::clear_counts,
          &v1::Row::clear_shape, &v1::Row::clear_work, &v1::Row::clear_distribution,
          &v1::Row::clear_cpu_wait_ns, &v1::Row::clear_estimated_calls})
      (key.*clear)();
    v1::Row*& known = rows_[{&rows, key.SerializeAsString()}];
    if (known) return add_row(std::move(row), *known);
    *(known = rows.Add()) = std::move(row);
  }

  std::map<std::pair<std::string, std::string>, uint32_t> ops_;
  std::map<std::pair<const Rows*, std::string>, v1::Row*> rows_;
};

}  // namespace

bool can_be_summed(const Processes& processes) {
  const auto are_alike = [](const v1::Event& a, const v1::Event& b) {
    return a.name() == b.name() && a.available() == b.available();
  };
  return std::ranges::all_of(processes, [&](const v1::Process* process) {
    return process->mode() == processes[0]->mode() && process->scope() == processes[0]->scope() &&
           std::ranges::equal(process->events(), processes[0]->events(), are_alike);
  });
}

v1::Process sum_of(const Processes& processes) {
  ProcessSum all(*processes.at(0));
  for (const v1::Process* process : processes) all.add(*process);
  return std::move(all.sum);
}

}  // namespace opstat::client
