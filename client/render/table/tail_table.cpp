#include "client/render/table/tail_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "client/model/layers.h"
#include "client/model/numbers.h"
#include "client/model/phases.h"
#include "client/model/quantity_text.h"
#include "client/model/tail/reason.h"
#include "client/render/table/count_cell.h"
#include "client/render/table/legends.h"
#include "client/render/table/shapes.h"

namespace opstat::client {
namespace {

using Tails = std::vector<const v1::Tail*>;

double extra_ns(const v1::Tail* tail) {
  return tail->slowest().wall_ns() - tail->median().wall_ns();
}

std::string why_slow(const v1::Tail& tail) {
  const char* words = words_for(tail.reason());
  if (tail.calls_with_reason() == tail.slowest().calls()) return words;
  return fmt::format("{} ({} of {})", words, tail.calls_with_reason(), tail.slowest().calls());
}

// Those that no layer's row can stand for.
std::set<const v1::Op*> kernels_outside_layers(const v1::Process& process) {
  std::set<const v1::Op*> kernels;
  for (const v1::Row& row : process.rows()) {
    if (row.breakdown() != v1::BREAKDOWN_PATH || is_inside_kernel(process, row)) continue;
    if (row.path().empty() || op_at(process, *row.path().rbegin()).role() == v1::Op::ROLE_OPAQUE)
      kernels.insert(&op_at(process, row.op()));
  }
  return kernels;
}

Tails chosen_tails(const v1::Process& process, const Query& query) {
  Query by_op = query.with(kByOp);
  by_op.limit = 0;
  const std::set<const v1::Op*> bare = kernels_outside_layers(process);
  std::set<const v1::Op*> chosen;
  for (const ReportRow& row : View(process, v1::STAGE_ALL, by_op).rows) {
    if (query.by == kByOp || !query.op.empty() || row.op->role() != v1::Op::ROLE_KERNEL ||
        bare.contains(row.op))
      chosen.insert(row.op);
  }
  Tails tails;
  for (const v1::Tail& tail : process.tails()) {
    if (chosen.contains(&op_at(process, tail.op()))) tails.push_back(&tail);
  }
  return tails;
}

// `cell` takes a tail, and its median or its slowest calls.
template <typename Cell>
Column two_rows_each(const Tails& tails, std::string heading, Column::Kind kind, Cell cell) {
  Column column{std::move(heading), kind, {}};
  for (const v1::Tail* tail : tails) {
    for (const v1::Tail::Calls* calls : {&tail->median(), &tail->slowest()})
      column.cells.push_back(cell(*tail, *calls));
  }
  return column;
}

std::vector<Column> tail_columns(const v1::Process& process, const Tails& tails) {
  using Tail = const v1::Tail&;
  using Calls = const v1::Tail::Calls&;
  const KnownEvents known(process);
  const TimeUnit unit = TimeUnit::for_longest(tails[0]->slowest().wall_ns());
  const auto mark = [](const v1::Tail::Mean* mean) {
    return mean && mean->method() != v1::METHOD_EXACT ? "~" : "";
  };
  std::vector<Column> columns;
  const auto add_text = [&](std::string heading, auto cell) {
    columns.push_back(two_rows_each(tails, std::move(heading), Column::Kind::kText, cell));
  };
  const auto add_number = [&](std::string heading, auto cell) {
    columns.push_back(two_rows_each(tails, std::move(heading), Column::Kind::kNumber, cell));
  };
  add_text("OP", [&](Tail tail, Calls calls) {
    return &calls == &tail.median() ? op_at(process, tail.op()).name() : "";
  });
  add_number("CALLS", [](Tail tail, Calls calls) {
    return &calls == &tail.median() ? fmt::format("median of {}", tail.calls())
                                    : fmt::format("slowest {}", calls.calls());
  });
  if (std::any_of(tails.begin(), tails.end(), [](const v1::Tail* tail) {
        return tail->median().shape() != tail->slowest().shape();
      }))
    add_text("INPUT", [](Tail, Calls calls) { return compact_shape(calls.shape()); });
  add_number("WALL " + unit.name, [&](Tail, Calls calls) { return unit.text(calls.wall_ns()); });
  if (known.cpu_time) {
    add_number("OFF-CPU " + unit.name, [&](Tail, Calls calls) {
      if (!calls.has_off_cpu_ns()) return std::string();
      return mark(find_mean(calls, known.cpu_time)) + unit.text(calls.off_cpu_ns());
    });
  }
  for (const auto index :
       {known.cpu_time, known.find("instructions"), known.misses, known.find("page-faults")}) {
    if (!index) continue;
    const v1::Event& event = process.events(static_cast<int>(*index));
    add_number(heading_of(event) + (counts_time(event) ? " " + unit.name : ""),
               [&](Tail, Calls calls) {
                 const v1::Tail::Mean* mean = find_mean(calls, index);
                 if (!mean) return std::string();
                 return count_cell(event, quantity_of(*mean), 1, unit);
               });
  }
  add_text("WHY",
           [](Tail tail, Calls calls) { return &calls == &tail.median() ? "" : why_slow(tail); });
  return columns;
}

Page tail_notes(const v1::Process& process, const Tails& tails, const Query& query) {
  const auto any = [&](auto holds) { return std::any_of(tails.begin(), tails.end(), holds); };
  const bool leaves_out = query.stage != v1::STAGE_ALL && find_summary(process, v1::STAGE_FIRST) &&
                          find_summary(process, v1::STAGE_STEADY);
  Page text = Page::note(fmt::format(
      "Each row is a mean call, with the ops nested in it and without spinning.{}{}",
      leaves_out ? " Load and first inference are left out." : "",
      process.lost_calls() ? fmt::format(" {} lost.", plural(process.lost_calls(), "call")) : ""));
  if (phases_in(process, v1::STAGE_ALL).size() > 1)
    text += Page::note("These calls are of all phases; --phase compares like with like.");
  if (any([](const v1::Tail* tail) {
        const auto& means = tail->slowest().counts();
        return std::any_of(means.begin(), means.end(),
                           [](const auto& mean) { return mean.method() != v1::METHOD_EXACT; });
      }))
    text += Page::note("~ is sampled, scaled or estimated. < may be nothing.");
  if (!KnownEvents(process).find("instructions") &&
      any([](const v1::Tail* tail) { return tail->reason() == v1::Tail::REASON_MORE_WORK; })) {
    text += Page::note(
        "With no count of instructions, more work means more CPU time, which cache misses or a "
        "slower core cost too.");
  }
  return text;
}

}  // namespace

Page tail_table(const v1::Process& process, const Query& query) {
  Tails tails = chosen_tails(process, query);
  const size_t even = std::erase_if(tails, [](const v1::Tail* tail) {
    return tail->slowest().wall_ns() < kSlowRatio * tail->median().wall_ns();
  });
  const Page of_even =
      Page::note(even ? fmt::format("In {}, the slowest calls take less than {} times the median.",
                                    plural(even, tails.empty() ? "op" : "other op"), kSlowRatio)
                      : "");
  if (tails.empty()) return even ? of_even : Page::note("There are no calls to compare.");
  std::stable_sort(tails.begin(), tails.end(),
                   [](const v1::Tail* a, const v1::Tail* b) { return extra_ns(a) > extra_ns(b); });
  const size_t limit = query.limit.value_or(kRowsInTable / 3);
  const size_t left_out = limit && tails.size() > limit ? tails.size() - limit : 0;
  tails.resize(tails.size() - left_out);
  const std::vector<Column> columns = tail_columns(process, tails);
  return Page::table(columns) + mark_legends(columns) +
         Page::note(left_out ? fmt::format("({} more; --limit 0 shows all)", left_out) : "") +
         of_even + tail_notes(process, tails, query);
}

}  // namespace opstat::client
