#include "client/model/view.h"

#include <fnmatch.h>

#include <algorithm>

#include "client/model/hot_code.h"
#include "client/model/layers.h"
#include "client/model/ranking.h"
#include "os/text.h"

namespace opstat::client {
namespace {

struct Node {
  ReportRow row;
  std::map<std::string, Node> children;
  bool folded = false;  // only what is nested in it shows
};

bool matches(const std::string& text, const std::string& filter) {
  return os::lower_case(text).find(os::lower_case(filter)) != std::string::npos ||
         fnmatch(filter.c_str(), text.c_str(), FNM_CASEFOLD) == 0;
}

// In a tree, also what is nested in a match.
bool is_in_op(const v1::Process& process, const ReportRow& row, const std::string& name) {
  return name.empty() || row.name == name || (row.op && row.op->name() == name) ||
         (row.source &&
          std::any_of(row.source->path().begin(), row.source->path().end(),
                      [&](uint32_t op) { return op_at(process, op).name() == name; }));
}

// The same.
bool passes(const v1::Process& process, const ReportRow& row, const std::string& filter) {
  if (filter.empty() || (row.code && matches(row.code->symbol(), filter))) return true;
  const auto op_matches = [&](const v1::Op& op) {
    return matches(op.name(), filter) || matches(op.type(), filter);
  };
  return row.op &&
         (op_matches(*row.op) || matches(row.name, filter) || matches(row.type, filter) ||
          (row.source && std::any_of(row.source->path().begin(), row.source->path().end(),
                                     [&](uint32_t op) { return op_matches(op_at(process, op)); })));
}

v1::Breakdown breakdown_for(const ViewOptions& options) {
  if (options.by_code()) return v1::BREAKDOWN_CODE;
  if (options.by == "shape") return v1::BREAKDOWN_SHAPE;
  if (options.by == "thread") return v1::BREAKDOWN_THREAD;
  if (options.by == "phase") return v1::BREAKDOWN_PHASE;
  return options.by != "type" && options.tree ? v1::BREAKDOWN_PATH : v1::BREAKDOWN_OP;
}

std::vector<ReportRow> rows_for(const v1::Process& process, v1::Stage stage,
                                const ViewOptions& options) {
  if (options.by_code()) return hot_code(process, stage, options);
  if (options.by == "type" || (options.by == "layer" && !options.tree))
    return fold_into_layers(process, stage);
  std::vector<ReportRow> rows;
  for (const v1::Row& row : process.rows()) {
    if (row.stage() == stage && row.breakdown() == breakdown_for(options))
      rows.emplace_back(process, row);
  }
  return rows;
}

// Puts each row under its type, thread or phase, or under the ops around it.
class RowGrouper {
 public:
  RowGrouper(const v1::Process& process, const ViewOptions& options)
      : process_(process), options_(options) {
    for (const v1::Thread& thread : process.threads()) thread_names_[thread.tid()] = thread.name();
  }

  void add(ReportRow row) {
    if (breakdown_for(options_) == v1::BREAKDOWN_PATH) return add_to_tree(std::move(row));
    Node* parent = &root;
    if (const auto name = group_name(row)) {
      const auto [entry, added] = root.children.try_emplace(fmt::format("{} {}", row.tid, *name));
      parent = &entry->second;
      if (added) parent->row = ReportRow(process_, *name);
      parent->row.tid = row.tid;
      parent->row.add(row);
      if (!options_.tree) return;
    }
    parent->children[fmt::format("{:08}", parent->children.size())].row = std::move(row);
  }

  Node root;

 private:
  void add_to_tree(ReportRow row) {
    Node* parent = &root;
    for (const uint32_t op : row.source->path()) {
      parent = &child(*parent, op);
      parent->row.nested.add(row);
    }
    Node& node = child(*parent, row.source->op());
    node.folded = options_.by == "layer" && is_inside_kernel(process_, *row.source);
    row.nested = std::move(node.row.nested);
    node.row = std::move(row);
  }

  // An op that encloses others has no row of its own while its call is still open.
  Node& child(Node& parent, uint32_t op) {
    const auto [entry, added] = parent.children.try_emplace(std::to_string(op));
    if (added) {
      ReportRow& row = entry->second.row = ReportRow(process_, op_at(process_, op).name());
      row.op = &op_at(process_, op);
      row.type = row.op->type();
    }
    return entry->second;
  }

  std::optional<std::string> group_name(const ReportRow& row) {
    if (options_.by == "type") return row.type.empty() ? "(no type)" : row.type;
    if (options_.by == "phase")
      return row.source->label().empty() ? "(no phase)" : row.source->label();
    if (options_.by != "thread") return std::nullopt;
    const auto found = thread_names_.find(row.tid);
    return found == thread_names_.end() ? "(other)" : found->second;
  }

  const v1::Process& process_;
  const ViewOptions& options_;
  std::map<uint32_t, std::string> thread_names_;
};

// Each node comes before its children, and siblings in the order of the ranking.
std::vector<ReportRow> flatten(Node& root, const Ranking& ranking) {
  std::vector<ReportRow> rows;
  std::vector<std::pair<Node*, size_t>> pending{{&root, 0}};
  while (!pending.empty()) {
    const auto [node, depth] = pending.back();
    pending.pop_back();
    if (depth > 0 && !node->folded) rows.emplace_back(std::move(node->row)).depth = depth - 1;
    const auto first = static_cast<ptrdiff_t>(pending.size());
    for (auto& [key, child] : node->children) pending.emplace_back(&child, depth + !node->folded);
    std::stable_sort(pending.begin() + first, pending.end(), [&](const auto& a, const auto& b) {
      return ranking(b.first->row, a.first->row);
    });
  }
  return rows;
}

// The best rows, each with the rows that it stands under.
std::vector<bool> choose(const std::vector<ReportRow>& rows, const Ranking& ranking, size_t limit) {
  std::vector<bool> chosen(rows.size(), limit == 0);
  std::vector<size_t> order;
  std::vector<size_t> parents;
  std::vector<size_t> above;
  for (size_t index = 0; index < rows.size(); ++index) {
    above.resize(rows[index].depth);
    parents.push_back(above.empty() ? index : above.back());
    above.push_back(index);
    order.push_back(index);
  }
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return ranking(rows[a], rows[b]); });
  size_t count = 0;
  for (size_t index : order) {
    if (count >= limit) break;
    for (; !chosen[index]; index = parents[index], ++count) chosen[index] = true;
  }
  return chosen;
}

}  // namespace

View::View(const v1::Process& of, v1::Stage stage, const ViewOptions& options)
    : process(of),
      summary(find_summary(of, stage) ? *find_summary(of, stage) : of.summaries(0)),
      known(of, options.by_code() ? located_events(of, summary.stage()) : ~0U),
      teams(of, summary.stage(), known.cpu_time),
      of_code(options.by_code()),
      inclusive(breakdown_for(options) == v1::BREAKDOWN_PATH),
      hidden(of, ""),
      all_ops(hidden) {
  RowGrouper grouper(process, options);
  for (const v1::Row& row : process.rows()) {
    if (row.stage() == summary.stage() && row.breakdown() == v1::BREAKDOWN_OP)
      all_ops.add(ReportRow(process, row));
  }
  for (ReportRow& row : rows_for(process, summary.stage(), options)) {
    if (is_in_op(process, row, options.op) && passes(process, row, options.filter)) {
      grouper.add(std::move(row));
    } else {
      hidden.add(row);
      ++hidden_rows;
    }
  }

  const Ranking ranking(*this, options.sort);
  sorted_by = ranking.key();
  std::vector<ReportRow> every = flatten(grouper.root, ranking);
  const std::vector<bool> chosen = choose(every, ranking, options.limit.value_or(0));
  for (size_t index = 0; index < every.size(); ++index) {
    if (chosen[index]) {
      rows.push_back(std::move(every[index]));
      continue;
    }
    if (every[index].depth == 0) hidden.add(every[index]);
    ++hidden_rows;
  }
}

std::optional<Sum> View::sum(const ReportRow& row, std::optional<size_t> event) const {
  if (!event || !row.counts[*event]) return std::nullopt;
  const Sum& own = *row.counts[*event];
  Sum all = own;
  if (*event < row.nested.counts.size()) {
    Sum nested = row.nested.counts[*event].value_or(Sum::uncounted(row.nested.calls));
    // Estimated times only move counts between this op and those in it.
    if (nested.method == v1::METHOD_ESTIMATED) {
      nested.method = own.method;
      nested.partial_calls = 0;
    }
    all.add(nested);
  }
  all.total = all.self = amount(own);
  return all;
}

Quantity View::count(const ReportRow& row, size_t event) const {
  const std::optional<Sum> shown = sum(row, event);
  return shown ? shown->quantity() : Quantity{};
}

const v1::Summary* find_summary(const v1::Process& process, v1::Stage stage) {
  for (const v1::Summary& summary : process.summaries()) {
    if (summary.stage() == stage) return &summary;
  }
  return nullptr;
}

std::string stage_name(v1::Stage stage) { return word_for(v1::Stage_Name(stage)); }

v1::Stage chosen_stage(const ViewOptions& options, v1::Stage otherwise) {
  for (const v1::Stage stage : {v1::STAGE_ALL, v1::STAGE_LOAD, v1::STAGE_FIRST, v1::STAGE_STEADY}) {
    if (stage_name(stage) == options.stage) return stage;
  }
  return otherwise;
}

std::string word_for(const std::string& enumerator) {
  std::string word = os::lower_case(enumerator.substr(enumerator.find('_') + 1));
  std::replace(word.begin(), word.end(), '_', '-');
  return word;
}

Sum balance_sum(const v1::Balance& balance, BalancePart part) {
  Sum sum{(balance.*part)(), (balance.*part)(), 0, 0, balance.method(), {}};
  if (part == &v1::Balance::total && balance.has_total_error()) sum.error = balance.total_error();
  if (part == &v1::Balance::outside_ops && balance.has_outside_ops_error())
    sum.error = balance.outside_ops_error();
  if (sum.error) sum.method = std::max(sum.method, v1::METHOD_SAMPLED);
  if (part == &v1::Balance::total && balance.partial()) {
    sum.partial_calls = UINT32_MAX;
    sum.error.reset();
  }
  return sum;
}

ReportRow balance_row(const View& view, std::string name, BalancePart part) {
  ReportRow row(view.process, std::move(name));
  row.is_remainder = part == &v1::Balance::unattributed;
  for (const v1::Balance& balance : view.summary.balances())
    row.counts.at(balance.event()) = balance_sum(balance, part);
  return row;
}

ReportRow total_row(const View& view) {
  ReportRow total = balance_row(view, "TOTAL", &v1::Balance::total);
  // The total over all calls is the counter's own reading. That of another stage is as good as its
  // ops' counts, but for estimated ops, whose times only move counts from one op to another.
  ReportRow timed(view.process, "");
  for (const v1::Row& row : view.process.rows()) {
    if (row.stage() == view.summary.stage() && row.stage() != v1::STAGE_ALL &&
        row.breakdown() == v1::BREAKDOWN_OP &&
        op_at(view.process, row.op()).role() != v1::Op::ROLE_ESTIMATED)
      timed.add(ReportRow(view.process, row));
  }
  total.calls_to_count = timed.calls_to_count;
  for (size_t event = 0; event < total.counts.size(); ++event) {
    std::optional<Sum>& sum = total.counts[event];
    if (!sum) continue;
    const Sum of_ops = view.all_ops.counts[event].value_or(Sum{});
    sum->workers = of_ops.workers;
    sum->waiting = of_ops.waiting;
    sum->waiting_error = of_ops.waiting_error;
    const Sum of_timed = timed.counts[event].value_or(Sum{});
    sum->method = std::max(sum->method, of_timed.method);
    sum->partial_calls += of_timed.partial_calls;
    if (of_timed.is_lower_bound()) sum->error.reset();
  }
  return total;
}

profile::EventMask located_events(const v1::Process& process, v1::Stage stage) {
  profile::EventMask events = 0;
  for (const v1::Row& row : process.rows()) {
    if (row.stage() != stage || row.breakdown() != v1::BREAKDOWN_CODE) continue;
    for (const v1::Count& count : row.counts()) events |= profile::bit(count.event());
  }
  return events;
}

std::vector<std::string> event_names(const v1::Report& report) {
  std::vector<std::string> names;
  for (const v1::Process& process : report.processes()) {
    for (const v1::Event& event : process.events()) {
      if (std::count(names.begin(), names.end(), event.name()) == 0) names.push_back(event.name());
    }
  }
  return names;
}

Result<> check_sort(const ViewOptions& options, const v1::Report& report) {
  const std::vector<std::string> events = event_names(report);
  return events.empty() ? Result<>() : check_sort(options, events);
}

}  // namespace opstat::client
