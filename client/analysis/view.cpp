#include "client/analysis/view.h"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>

#include "client/analysis/ranking.h"
#include "os/text.h"

namespace opstat::client {
namespace {

struct Node {
  Line line;
  std::map<std::string, Node> children;
};

const v1::Op& op_at(const v1::Process& process, uint32_t index) {
  return process.ops(static_cast<int>(index));
}

Line empty_line(const v1::Process& process, std::string name) {
  Line line;
  line.name = std::move(name);
  line.counts.resize(static_cast<size_t>(process.events_size()));
  return line;
}

Line line_of(const v1::Process& process, const v1::Row& row) {
  Line line = empty_line(process, row.has_op() ? op_at(process, row.op()).name() : "(no op)");
  line.op = row.has_op() ? &op_at(process, row.op()) : nullptr;
  line.row = &row;
  line.tid = row.tid();
  line.calls = row.calls();
  line.self_ns = row.time_ns().self();
  line.total_ns = row.time_ns().total();
  for (const v1::Count& count : row.counts()) {
    line.counts.at(count.event()) = {
        count.self(),    count.total(),
        count.workers(), count.partial_calls(),
        count.method(),  count.has_error() ? std::optional(count.error()) : std::nullopt};
  }
  return line;
}

bool matches(const std::string& text, const std::string& filter) {
  return os::lower_case(text).find(os::lower_case(filter)) != std::string::npos ||
         fnmatch(filter.c_str(), text.c_str(), FNM_CASEFOLD) == 0;
}

// In a tree, also what is nested in a match.
bool passes(const v1::Process& process, const v1::Row& row, const std::string& filter) {
  if (filter.empty()) return true;
  const auto op_matches = [&](uint32_t index) {
    return matches(op_at(process, index).name(), filter) ||
           matches(op_at(process, index).type(), filter);
  };
  return row.has_op() &&
         (op_matches(row.op()) || std::any_of(row.path().begin(), row.path().end(), op_matches));
}

v1::Breakdown breakdown_for(const ViewOptions& options) {
  if (options.by == "shape") return v1::BREAKDOWN_SHAPE;
  if (options.by == "thread") return v1::BREAKDOWN_THREAD;
  if (options.by == "phase") return v1::BREAKDOWN_PHASE;
  return options.by == "op" && options.tree ? v1::BREAKDOWN_PATH : v1::BREAKDOWN_OP;
}

// Puts each row under its type, thread or phase, or under the ops around it.
class Grouper {
 public:
  Grouper(const v1::Process& process, const ViewOptions& options)
      : process_(process), options_(options) {
    for (const v1::Thread& thread : process.threads()) thread_names_[thread.tid()] = thread.name();
  }

  void add(const v1::Row& row, Line line) {
    Node* parent = &root;
    for (const uint32_t index : row.path()) parent = &child(*parent, index, "");
    if (const auto name = group_name(row, line)) {
      const auto [entry, added] = root.children.try_emplace(fmt::format("{} {}", row.tid(), *name));
      parent = &entry->second;
      if (added) parent->line = empty_line(process_, *name);
      parent->line.tid = row.tid();
      parent->line.add(line);
      if (!options_.tree) return;
    }
    (row.has_op() ? child(*parent, row.op(), row.label()) : parent->children[""]).line =
        std::move(line);
  }

  Node root;

 private:
  // An op that encloses others has no row of its own while its call is still open.
  Node& child(Node& parent, uint32_t op, const std::string& label) {
    const auto [entry, added] = parent.children.try_emplace(fmt::format("{} {}", op, label));
    if (added) {
      entry->second.line = empty_line(process_, op_at(process_, op).name());
      entry->second.line.op = &op_at(process_, op);
    }
    return entry->second;
  }

  std::optional<std::string> group_name(const v1::Row& row, const Line& line) {
    if (options_.by == "type") return line.op->type().empty() ? "(no type)" : line.op->type();
    if (options_.by == "phase") return row.label().empty() ? "(no phase)" : row.label();
    if (options_.by != "thread") return std::nullopt;
    const auto found = thread_names_.find(row.tid());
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
    if (depth > 0) lines.emplace_back(std::move(node->line)).depth = depth - 1;
    const auto first = static_cast<ptrdiff_t>(pending.size());
    for (auto& [key, child] : node->children) pending.emplace_back(&child, depth + 1);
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

void Line::add(const Line& other) {
  calls += other.calls;
  self_ns += other.self_ns;
  total_ns = self_ns;  // totals overlap where ops nest, so they have no sum
  for (size_t event = 0; event < counts.size(); ++event) {
    const std::optional<Sum>& added = other.counts[event];
    if (!added) continue;
    Sum sum = counts[event].value_or(Sum{});
    sum.total = sum.self += added->self;
    sum.workers += added->workers;
    sum.partial_calls += added->partial_calls;
    sum.method = std::max(sum.method, added->method);
    if (sum.error && added->error) {
      sum.error = static_cast<uint64_t>(std::hypot(*sum.error, *added->error));
    } else {
      sum.error.reset();
    }
    counts[event] = sum;
  }
}

KnownEvents::KnownEvents(const v1::Process& process) {
  for (size_t index = 0; const v1::Event& event : process.events()) {
    if (event.available()) by_name.try_emplace(event.generic_name(), index);
    ++index;
  }
  cpu_time = find("task-clock");
  for (const char* name : {"cache-misses", "llc-misses", "LLC-load-misses", "l2-misses",
                           "l1d-misses", "L1-dcache-load-misses", "dtlb-misses", "branch-misses"}) {
    if (!misses) misses = find(name);
  }
}

std::optional<size_t> KnownEvents::find(const std::string& generic_name) const {
  const auto found = by_name.find(generic_name);
  return found == by_name.end() ? std::nullopt : std::optional(found->second);
}

View::View(const v1::Process& of, v1::Stage stage, const ViewOptions& options)
    : process(of),
      summary(find_summary(of, stage) ? *find_summary(of, stage) : of.summaries(0)),
      known(of),
      inclusive(breakdown_for(options) == v1::BREAKDOWN_PATH),
      hidden(empty_line(of, "")),
      all_ops(hidden) {
  Grouper grouper(process, options);
  for (const v1::Row& row : process.rows()) {
    if (row.stage() != summary.stage()) continue;
    if (row.breakdown() == v1::BREAKDOWN_OP) all_ops.add(line_of(process, row));
    if (row.breakdown() != breakdown_for(options)) continue;
    if (passes(process, row, options.filter)) {
      grouper.add(row, line_of(process, row));
    } else {
      hidden.add(line_of(process, row));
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

Line balance_line(const View& view, std::string name, BalancePart part) {
  Line line = empty_line(view.process, std::move(name));
  for (const v1::Balance& balance : view.summary.balances()) {
    line.counts.at(balance.event()) =
        Sum{(balance.*part)(), (balance.*part)(), 0, 0, balance.method(), {}};
  }
  return line;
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

std::string shape_of(const Line& line) {
  if (line.row && line.row->breakdown() == v1::BREAKDOWN_SHAPE && !line.row->label().empty()) {
    return line.row->label();
  }
  for (const v1::Op::Detail& detail : line.op->details()) {
    if (detail.key() == "Input 0") return detail.value();
  }
  return "";
}

std::vector<std::string> path_of(const v1::Process& process, const Line& line) {
  std::vector<std::string> names;
  for (const uint32_t index : line.row->path()) names.push_back(op_at(process, index).name());
  names.push_back(line.name);
  return names;
}

}  // namespace opstat::client
