#include "client/model/view.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <map>

#include "client/model/layers.h"
#include "client/model/ranking.h"
#include "client/model/stated_work.h"
#include "os/text.h"
#include "profile/aggregate/shape_range.h"

namespace opstat::client {
namespace {

struct Node {
  ReportRow row;
  std::map<std::string, Node> children;
  bool folded = false;  // only what is nested in it shows
};

// In a tree, also what is nested in a match.
bool is_in_op(const v1::Process& process, const ReportRow& row, const std::string& name) {
  return name.empty() || row.name == name || (!row.group_type.empty() && row.group == name) ||
         (row.op && row.op->name() == name) ||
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

// Puts each row under its group, or under the ops around it.
class RowGrouper {
 public:
  RowGrouper(const View& view, const StatedWork& stated, bool tree)
      : view_(view), process_(view.process), stated_(stated), tree_(tree) {}

  void add(ReportRow row) {
    if (view_.inclusive) return add_to_tree(std::move(row));
    const auto [entry, added] = root.children.try_emplace(
        row.group_type.empty() ? fmt::format("{} {}", row.tid, row.group)
                               : fmt::format("{}\n{}", row.group, row.group_type));
    Node* parent = &entry->second;
    if (added) parent->row = ReportRow(process_, row.group);
    parent->row.tid = row.tid;
    parent->row.add(row);
    parent->row.work.add(view_.by.folds_kernels ? stated_.added_to_type_by(row)
                                                : stated_.added_by(row));
    if (&view_.by == kByBlock) describe_block(row, added, *parent);
    if (tree_ && !parent->row.op)
      parent->children[fmt::format("{:08}", parent->children.size())].row = std::move(row);
  }

  // A group may have an op without the op around it that states their work, as under a filter.
  void admit_uncovered_calls() {
    for (auto& [key, group] : root.children) {
      WorkSum& work = group.row.work;
      if (work.wall_ns >= group.row.self_ns) continue;
      work.wall_ns = group.row.self_ns;
      work.has_unstated = true;
    }
  }

  Node root;

 private:
  // A layer without twins keeps what only a single row can have.
  static void describe_block(const ReportRow& twin, bool is_first, Node& block) {
    ReportRow& sum = block.row;
    const bool is_alone = is_first && twin.name == sum.name;
    sum.type = twin.group_type;
    sum.op = is_alone ? twin.op : nullptr;
    sum.source = is_alone ? twin.source : nullptr;
    if (twin.group_type != twin.type) {
      sum.work = {};  // in a whole module, some of it may be stated twice
    } else if (is_first) {
      sum.shape = twin.shape;
    } else if (sum.shape != twin.shape) {
      profile::ShapeRange shapes(sum.shape);
      shapes.merge(profile::ShapeRange(twin.shape));
      sum.shape = shapes.text();
    }
  }

  void add_to_tree(ReportRow row) {
    Node* parent = &root;
    for (const uint32_t op : row.source->path()) {
      parent = &child(*parent, op);
      parent->row.nested.add(row);
    }
    Node& node = child(*parent, row.source->op());
    node.folded = view_.by.folds_kernels && is_inside_kernel(process_, *row.source);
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

  const View& view_;
  const v1::Process& process_;
  const StatedWork& stated_;
  bool tree_;
};

// Each node comes before its children, and siblings in the view's order.
std::vector<ReportRow> flatten(Node& root, const View& view) {
  std::vector<ReportRow> rows;
  std::vector<std::pair<Node*, size_t>> pending{{&root, 0}};
  while (!pending.empty()) {
    const auto [node, depth] = pending.back();
    pending.pop_back();
    if (depth > 0 && !node->folded) rows.emplace_back(std::move(node->row)).depth = depth - 1;
    std::vector<Node*> children;
    std::vector<const ReportRow*> their_rows;
    for (auto at = node->children.rbegin(); at != node->children.rend(); ++at)
      their_rows.push_back(&children.emplace_back(&at->second)->row);
    std::vector<size_t> order = rank(view, their_rows);
    for (; !order.empty(); order.pop_back())
      pending.emplace_back(children[order.back()], depth + !node->folded);
  }
  return rows;
}

// The best rows, each with the rows that it stands under.
std::vector<bool> choose(const std::vector<ReportRow>& rows, const View& view, size_t limit) {
  std::vector<bool> chosen(rows.size(), limit == 0);
  if (limit == 0) return chosen;
  std::vector<size_t> parents;
  std::vector<size_t> above;
  for (size_t index = 0; index < rows.size(); ++index) {
    above.resize(rows[index].depth);
    parents.push_back(above.empty() ? index : above.back());
    above.push_back(index);
  }
  size_t count = 0;
  for (size_t index : rank(view, rows)) {
    if (count >= limit) break;
    for (; !chosen[index]; index = parents[index], ++count) chosen[index] = true;
  }
  return chosen;
}

}  // namespace

View::View(const v1::Process& of, v1::Stage stage, const Query& query)
    : process(of),
      summary(find_summary(of, stage) ? *find_summary(of, stage) : of.summaries(0)),
      by(query.breakdown()),
      known(of, by.is_of_code() ? located_events(of, summary.stage()) : ~0U),
      teams(of, summary.stage(), known.cpu_time),
      inclusive(by.is_of_ops() && query.tree),
      hidden(of, ""),
      matching(hidden),
      all_ops(hidden) {
  const StatedWork stated(process, summary.stage());
  for (const v1::Row& source : process.rows()) {
    if (source.stage() != summary.stage() || source.breakdown() != v1::BREAKDOWN_OP) continue;
    const ReportRow row(process, source);
    all_ops.add(row);
    all_ops.work.add(stated.added_by(row));
  }
  std::vector<ReportRow> every = by.rows_of(process, summary.stage(), query);
  std::erase_if(every, [&](const ReportRow& row) {
    if (is_in_op(process, row, query.op) && passes(process, row, query.filter)) {
      if (!query.filter.empty()) matching.add(row);
      return false;
    }
    hidden.add(row);
    ++hidden_rows;
    return true;
  });
  order = choose_order(*this, query.sort);
  const size_t limit = query.limit.value_or(0);
  const auto place = [&](ReportRow& row, bool is_shown) {
    if (is_shown) return void(rows.push_back(std::move(row)));
    if (row.depth == 0) hidden.add(row);
    ++hidden_rows;
  };
  if (!inclusive && !by.has_groups()) {
    std::ranges::reverse(every);  // released JSON and CSV have rows that tie in this order
    rows.reserve(limit ? std::min(limit, every.size()) : every.size());
    for (const size_t index : rank(*this, every))
      place(every[index], !limit || rows.size() < limit);
    return;
  }

  RowGrouper grouper(*this, stated, query.tree);
  for (ReportRow& row : every) grouper.add(std::move(row));
  if (by.has_groups()) grouper.admit_uncovered_calls();
  every = flatten(grouper.root, *this);
  const std::vector<bool> chosen = choose(every, *this, limit);
  for (size_t index = 0; index < every.size(); ++index) place(every[index], chosen[index]);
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

bool matches(const std::string& text, const std::string& filter) {
  return os::lower_case(text).find(os::lower_case(filter)) != std::string::npos ||
         fnmatch(filter.c_str(), text.c_str(), FNM_CASEFOLD) == 0;
}

const v1::Summary* find_summary(const v1::Process& process, v1::Stage stage) {
  for (const v1::Summary& summary : process.summaries()) {
    if (summary.stage() == stage) return &summary;
  }
  return nullptr;
}

std::string stage_name(v1::Stage stage) { return word_for(v1::Stage_Name(stage)); }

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
  if (sum.error) sum.method = weaker(sum.method, v1::METHOD_SAMPLED);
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
  total.work = view.all_ops.work;
  for (size_t event = 0; event < total.counts.size(); ++event) {
    std::optional<Sum>& sum = total.counts[event];
    if (!sum) continue;
    const Sum of_ops = view.all_ops.counts[event].value_or(Sum{});
    sum->workers = of_ops.workers;
    sum->waiting = of_ops.waiting;
    sum->waiting_error = of_ops.waiting_error;
    const Sum of_timed = timed.counts[event].value_or(Sum{});
    const bool balance_is_exact = !sum->is_estimate();
    sum->method = weaker(sum->method, of_timed.method);
    // The ops' estimates come out of the counts between ops, and leave the total as it is.
    if (view.summary.unmarked_iterations() && balance_is_exact) sum->error = 0;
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

}  // namespace opstat::client
