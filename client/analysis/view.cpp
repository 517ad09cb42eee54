#include "client/analysis/view.h"

#include <fnmatch.h>

#include <algorithm>

#include "client/analysis/hot_code.h"
#include "client/analysis/layers.h"
#include "client/analysis/ranking.h"
#include "os/text.h"

namespace opstat::client {
namespace {

struct Node {
  Line line;
  std::map<std::string, Node> children;
  bool folded = false;  // only what is nested in it shows
};

bool matches(const std::string& text, const std::string& filter) {
  return os::lower_case(text).find(os::lower_case(filter)) != std::string::npos ||
         fnmatch(filter.c_str(), text.c_str(), FNM_CASEFOLD) == 0;
}

// In a tree, also what is nested in a match.
bool is_in_op(const v1::Process& process, const Line& line, const std::string& name) {
  return name.empty() || line.name == name || (line.op && line.op->name() == name) ||
         (line.row && std::any_of(line.row->path().begin(), line.row->path().end(),
                                  [&](uint32_t op) { return op_at(process, op).name() == name; }));
}

// The same.
bool passes(const v1::Process& process, const Line& line, const std::string& filter) {
  if (filter.empty() || (line.code && matches(line.code->symbol(), filter))) return true;
  const auto op_matches = [&](const v1::Op& op) {
    return matches(op.name(), filter) || matches(op.type(), filter);
  };
  return line.op &&
         (op_matches(*line.op) || matches(line.name, filter) || matches(line.type, filter) ||
          (line.row && std::any_of(line.row->path().begin(), line.row->path().end(),
                                   [&](uint32_t op) { return op_matches(op_at(process, op)); })));
}

v1::Breakdown breakdown_for(const ViewOptions& options) {
  if (options.by_code()) return v1::BREAKDOWN_CODE;
  if (options.by == "shape") return v1::BREAKDOWN_SHAPE;
  if (options.by == "thread") return v1::BREAKDOWN_THREAD;
  if (options.by == "phase") return v1::BREAKDOWN_PHASE;
  return options.by != "type" && options.tree ? v1::BREAKDOWN_PATH : v1::BREAKDOWN_OP;
}

std::vector<Line> lines_for(const v1::Process& process, v1::Stage stage,
                            const ViewOptions& options) {
  if (options.by_code()) return hot_code(process, stage, options);
  if (options.by == "type" || (options.by == "layer" && !options.tree))
    return fold_into_layers(process, stage);
  std::vector<Line> lines;
  for (const v1::Row& row : process.rows()) {
    if (row.stage() == stage && row.breakdown() == breakdown_for(options))
      lines.emplace_back(process, row);
  }
  return lines;
}

// Puts each row under its type, thread or phase, or under the ops around it.
class Grouper {
 public:
  Grouper(const v1::Process& process, const ViewOptions& options)
      : process_(process), options_(options) {
    for (const v1::Thread& thread : process.threads()) thread_names_[thread.tid()] = thread.name();
  }

  void add(Line line) {
    if (breakdown_for(options_) == v1::BREAKDOWN_PATH) return add_to_tree(std::move(line));
    Node* parent = &root;
    if (const auto name = group_name(line)) {
      const auto [entry, added] = root.children.try_emplace(fmt::format("{} {}", line.tid, *name));
      parent = &entry->second;
      if (added) parent->line = Line(process_, *name);
      parent->line.tid = line.tid;
      parent->line.add(line);
      if (!options_.tree) return;
    }
    parent->children[fmt::format("{:08}", parent->children.size())].line = std::move(line);
  }

  Node root;

 private:
  void add_to_tree(Line line) {
    Node* parent = &root;
    for (const uint32_t op : line.row->path()) {
      parent = &child(*parent, op);
      parent->line.nested.add(line);
    }
    Node& node = child(*parent, line.row->op());
    node.folded = options_.by == "layer" && is_inside_kernel(process_, *line.row);
    line.nested = std::move(node.line.nested);
    node.line = std::move(line);
  }

  // An op that encloses others has no row of its own while its call is still open.
  Node& child(Node& parent, uint32_t op) {
    const auto [entry, added] = parent.children.try_emplace(std::to_string(op));
    if (added) {
      Line& line = entry->second.line = Line(process_, op_at(process_, op).name());
      line.op = &op_at(process_, op);
      line.type = line.op->type();
    }
    return entry->second;
  }

  std::optional<std::string> group_name(const Line& line) {
    if (options_.by == "type") return line.type.empty() ? "(no type)" : line.type;
    if (options_.by == "phase") return line.row->label().empty() ? "(no phase)" : line.row->label();
    if (options_.by != "thread") return std::nullopt;
    const auto found = thread_names_.find(line.tid);
    return found == thread_names_.end() ? "(other)" : found->second;
  }

  const v1::Process& process_;
  const ViewOptions& options_;
  std::map<uint32_t, std::string> thread_names_;
};

// Each node comes before its children, and siblings in the order of the ranking.
std::vector<Line> flatten(Node& root, const Ranking& ranking) {
  std::vector<Line> lines;
  std::vector<std::pair<Node*, size_t>> pending{{&root, 0}};
  while (!pending.empty()) {
    const auto [node, depth] = pending.back();
    pending.pop_back();
    if (depth > 0 && !node->folded) lines.emplace_back(std::move(node->line)).depth = depth - 1;
    const auto first = static_cast<ptrdiff_t>(pending.size());
    for (auto& [key, child] : node->children) pending.emplace_back(&child, depth + !node->folded);
    std::stable_sort(pending.begin() + first, pending.end(), [&](const auto& a, const auto& b) {
      return ranking(b.first->line, a.first->line);
    });
  }
  return lines;
}

// The best lines, each with the lines that it stands under.
std::vector<bool> choose(const std::vector<Line>& lines, const Ranking& ranking, size_t limit) {
  std::vector<bool> chosen(lines.size(), limit == 0);
  std::vector<size_t> order;
  std::vector<size_t> parents;
  std::vector<size_t> above;
  for (size_t index = 0; index < lines.size(); ++index) {
    above.resize(lines[index].depth);
    parents.push_back(above.empty() ? index : above.back());
    above.push_back(index);
    order.push_back(index);
  }
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return ranking(lines[a], lines[b]); });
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
  Grouper grouper(process, options);
  for (const v1::Row& row : process.rows()) {
    if (row.stage() == summary.stage() && row.breakdown() == v1::BREAKDOWN_OP)
      all_ops.add(Line(process, row));
  }
  for (Line& line : lines_for(process, summary.stage(), options)) {
    if (is_in_op(process, line, options.op) && passes(process, line, options.filter)) {
      grouper.add(std::move(line));
    } else {
      hidden.add(line);
      ++hidden_lines;
    }
  }

  const Ranking ranking(*this, options.sort);
  sorted_by = ranking.key();
  std::vector<Line> every = flatten(grouper.root, ranking);
  const std::vector<bool> chosen = choose(every, ranking, options.limit.value_or(0));
  for (size_t index = 0; index < every.size(); ++index) {
    if (chosen[index]) {
      lines.push_back(std::move(every[index]));
      continue;
    }
    if (every[index].depth == 0) hidden.add(every[index]);
    ++hidden_lines;
  }
}

std::optional<Sum> View::sum(const Line& line, std::optional<size_t> event) const {
  if (!event || !line.counts[*event]) return std::nullopt;
  const Sum& own = *line.counts[*event];
  Sum all = own;
  if (*event < line.nested.counts.size()) {
    Sum nested = line.nested.counts[*event].value_or(Sum::uncounted(line.nested.calls));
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

Quantity View::count(const Line& line, size_t event) const {
  const std::optional<Sum> shown = sum(line, event);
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

Line balance_line(const View& view, std::string name, BalancePart part) {
  Line line(view.process, std::move(name));
  line.is_remainder = part == &v1::Balance::unattributed;
  for (const v1::Balance& balance : view.summary.balances())
    line.counts.at(balance.event()) = balance_sum(balance, part);
  return line;
}

Line total_line(const View& view) {
  Line total = balance_line(view, "TOTAL", &v1::Balance::total);
  // The total over all calls is the counter's own reading. That of another stage is as good as its
  // ops' counts, but for estimated ops, whose times only move counts from one op to another.
  Line timed(view.process, "");
  for (const v1::Row& row : view.process.rows()) {
    if (row.stage() == view.summary.stage() && row.stage() != v1::STAGE_ALL &&
        row.breakdown() == v1::BREAKDOWN_OP &&
        op_at(view.process, row.op()).role() != v1::Op::ROLE_ESTIMATED)
      timed.add(Line(view.process, row));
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
