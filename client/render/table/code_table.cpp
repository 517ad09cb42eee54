#include "client/render/table/code_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "client/model/hot_code.h"
#include "client/model/quantity_text.h"
#include "client/model/refusal.h"
#include "client/render/table/count_cell.h"
#include "client/render/table/legends.h"
#include "os/text.h"

namespace opstat::client {
namespace {

using Kind = Column::Kind;

constexpr std::string_view kGenerated = "[generated]";

std::string file_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

// Without its parameters and template arguments, which take a screen and tell little.
std::string short_symbol(const v1::Code& code) {
  std::string symbol = code.symbol();
  if (symbol.empty()) return code.file().starts_with('(') ? "" : "(no symbol)";
  if (code.file() == kGenerated || symbol.find("operator") != std::string::npos) return symbol;
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  for (size_t at = 0; (at = symbol.find(kAnonymous, at)) != std::string::npos;)
    symbol.erase(at, kAnonymous.size());
  std::string kept;
  int depth = 0;
  for (const char c : symbol) {
    depth += c == '<' || c == '(';
    if (depth == 0) kept += c;
    depth -= depth > 0 && (c == '>' || c == ')');
  }
  // A template has its return type before it, and a method may have "const" after it.
  const std::vector<std::string_view> words = os::split(kept, ' ');
  const auto name = std::find_if(words.rbegin(), words.rend(), [](std::string_view word) {
    return word != "const" && word.find_first_of("&[]") != 0 && !word.ends_with(']');
  });
  return name == words.rend() ? kept : std::string(*name);
}

std::string quoted_for_shell(const std::string& word) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._+-";
  if (word.find_first_not_of(kPlain) == std::string::npos) return word;
  return fmt::format("'{}'", fmt::join(os::split(word, '\''), "'\\''"));
}

class CodeTable {
 public:
  CodeTable(const View& view, const Query& query)
      : view_(view), query_(query), per_(view.inferences()), all_(view.hidden) {
    for (const ReportRow& row : view.rows) all_.add(row);
    rows_ = view.rows;
    if (view.hidden_rows)
      rows_.emplace_back(view.hidden).name = fmt::format("({} more)", view.hidden_rows);
  }

  Page print() {
    add_place_columns();
    const profile::EventMask located = located_events(view_.process, view_.summary.stage());
    for (const bool sorted : {true, false}) {
      profile::for_each_event(located, [&](size_t index) {
        if ((index == view_.order.event) == sorted) add_count_columns(index, sorted);
      });
    }
    const Page legends = mark_legends(columns_);
    return Page::table(std::move(columns_)) + legends + notes();
  }

 private:
  const v1::Event& event(size_t index) const {
    return view_.process.events(static_cast<int>(index));
  }

  template <typename Cell>
  void add_column(std::string heading, Kind kind, const Cell& cell) {
    Column column{std::move(heading), kind, {}};
    for (const ReportRow& row : rows_) {
      column.cells.push_back(row.code || kind != Kind::kText ? cell(row)
                             : columns_.empty()              ? row.name
                                                             : "");
    }
    columns_.push_back(std::move(column));
  }

  static const v1::Code& place(const ReportRow& row) {
    return row.code ? *row.code : v1::Code::default_instance();
  }

  void add_place_columns() {
    if (query_.by == kByAddress)
      add_column("ADDRESS", Kind::kText,
                 [](const ReportRow& row) { return fmt::format("{:#x}", place(row).address()); });
    add_column("SYMBOL", Kind::kText,
               [](const ReportRow& row) { return short_symbol(place(row)); });
    if (query_.by != kBySymbol)
      add_column("LINE", Kind::kText,
                 [](const ReportRow& row) { return file_name(source_of(place(row))); });
    add_column("FILE", Kind::kText,
               [](const ReportRow& row) { return file_name(place(row).file()); });
    if (view_.process.has_markers() && query_.op.empty())
      add_column(query_.code_owner == CodeOwner::kType ? "OP" : "LAYER", Kind::kText,
                 [](const ReportRow& row) { return row.name; });
  }

  void add_count_columns(size_t index, bool with_share) {
    const uint64_t first = rows_.front().counts[index].value_or(Sum{}).self;
    const TimeUnit unit = TimeUnit::for_longest(static_cast<double>(first) / per_);
    const std::string heading = heading_of(event(index));
    add_column(counts_time(event(index)) ? heading + " " + unit.name : heading, Kind::kNumber,
               [&](const ReportRow& row) {
                 return count_cell(event(index), view_.count(row, index), per_, unit);
               });
    if (!with_share) return;
    add_column("%", Kind::kNumber, [&](const ReportRow& row) {
      return ratio_text(100 * share_of(view_.count(row, index), view_.count(all_, index)));
    });
  }

  Page notes() const {
    const auto any = [&](auto is) {
      return std::any_of(view_.rows.begin(), view_.rows.end(),
                         [&](const ReportRow& row) { return is(*row.code); });
    };
    std::string text = "~ is sampled, and < may be nothing; a blank had no sample.";
    if (view_.known.cpu_time) text += " CPU time here is in user mode only.";
    if (view_.process.mode() == v1::MODE_EXACT && view_.process.has_markers() &&
        std::any_of(view_.process.events().begin(), view_.process.events().end(),
                    std::mem_fn(&v1::Event::has_coverage)))
      text += " Threads with markers have samples of the other events only with --mode sampled.";
    if (any([](const v1::Code& code) {
          return code.file() == kGenerated && code.symbol().empty();
        }))
      text +=
          " Generated code has names if /tmp/perf-PID.map does: for oneDNN, set "
          "ONEDNN_JIT_PROFILE=2.";
    if (query_.by == kByLine && !any([](const v1::Code& code) { return code.line() > 0; }))
      text += " Lines need debug information: build with -g.";
    return Page::footnote(text) + (query_.by == kByAddress ? objdump_command() : Page());
  }

  Page objdump_command() const {
    constexpr uint64_t kReach = 0x100;
    const auto hottest =
        std::find_if(view_.rows.begin(), view_.rows.end(),
                     [](const ReportRow& row) { return row.code->file().starts_with('/'); });
    if (hottest == view_.rows.end()) return {};
    const v1::Code& code = *hottest->code;
    // From a sampled address, since only there is an instruction known to start.
    uint64_t start = code.address();
    for (const v1::Code& other : view_.process.code()) {
      if (other.file() == code.file() && code.address() - other.address() < kReach)
        start = std::min(start, other.address());
    }
    return Page::command(fmt::format("objdump -dlC --start-address={:#x} --stop-address={:#x} {}",
                                     start, code.address() + kReach / 4,
                                     quoted_for_shell(code.file())));
  }

  const View& view_;
  const Query& query_;
  double per_;
  ReportRow all_;
  std::vector<ReportRow> rows_;
  std::vector<Column> columns_;
};

}  // namespace

Page code_table(const View& view, const Query& query) {
  if (!view.rows.empty()) return CodeTable(view, query).print();
  if (refusal_of(view.process)) return Page::note("There are no samples without perf_event_open.");
  return Page::note(view.hidden_rows ? "No sampled code passes the filter."
                                     : "No sample fell here.");
}

}  // namespace opstat::client
