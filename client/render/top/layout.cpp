#include "client/render/top/layout.h"

#include <fmt/format.h>

#include <algorithm>

#include "client/model/numbers.h"
#include "client/model/phases.h"
#include "client/render/table/headings.h"
#include "client/render/table/notes.h"
#include "client/render/top/caveats.h"
#include "client/render/top/detail.h"
#include "client/render/top/help.h"
#include "client/render/top/op_fields.h"
#include "client/render/top/process_fields.h"
#include "os/text.h"

namespace opstat::client::top {
namespace {

size_t room_after(size_t room, size_t used) { return room - std::min(room, used); }

// Puts `right` at the edge. If there is no room, `left` loses its last spans.
ScreenRow spread(std::vector<Span> left, const std::vector<Span>& right, size_t width) {
  const auto used = [&] {
    size_t sum = 0;
    for (const auto* spans : {&std::as_const(left), &right}) {
      for (const Span& span : *spans) sum += os::display_width(os::printable(span.text));
    }
    return sum;
  };
  while (left.size() > 1 && used() >= width) left.pop_back();
  left.push_back({std::string(std::max<size_t>(room_after(width, used()), 1), ' ')});
  left.insert(left.end(), right.begin(), right.end());
  return {std::move(left)};
}

std::string clipped(const std::string& text, size_t width) {
  return os::shorten(os::printable(text), std::max<size_t>(width, 8));
}

ScreenRows wrapped(size_t width, std::string_view text, Style style) {
  ScreenRows rows;
  for (const std::string_view line : os::split(text, '\n'))
    append(rows, rows_of(paragraph(line, width), style));
  return rows;
}

ScreenRow title_row(const State& state, size_t width) {
  const Board& board = state.board();
  const v1::Report& report = board.machine;
  std::vector<Span> right;
  const auto flag = [&](const std::string& text) {
    right.insert(right.end(), {{" " + text + " ", Style::kAlert}, {" "}});
  };
  if (!state.recording.empty()) flag("REC " + state.recording);
  if (state.paused) flag("PAUSED");
  if (board.reports == 0) return spread({{"opstat top", Style::kAccent}}, right, width);
  if (state.trouble) flag("STALE");
  right.push_back({time_of_day(end_of(report))});
  return spread({{"opstat top", Style::kAccent},
                 {"  " + report.host(), Style::kStrong},
                 {"  " + plural(board.entries.size(), "process")},
                 {"  " + report.cpu(), Style::kFaint}},
                right, width);
}

ScreenRows process_rows(const State& state, Size size) {
  const std::vector<Board::Entry>& all = state.board().entries;
  const auto chosen = static_cast<size_t>(state.chosen() - all.data());
  const size_t count = std::min(all.size(), std::max<size_t>(size.height / 6, 1));
  const size_t first = std::min(room_after(chosen, count / 2), all.size() - count);
  ScreenRows rows =
      fit_fields(process_fields(std::span(all).subspan(first, count), all[chosen]), size.width);
  for (size_t index = first; index < first + count; ++index) {
    ScreenRow& row = rows[1 + index - first];
    if (!all[index].is_running()) row = restyled(row, Style::kFaint);
    if (index == chosen) row.spans[0].style = Style::kStrong;
  }
  return rows;
}

// One line for all phases, since they have no times in common.
std::string phase_rates(const v1::Process& process) {
  std::string text;
  for (const v1::Summary* part : phases_in(process, v1::STAGE_STEADY)) {
    const std::optional<double> speed = tokens_per_second(*part);
    text += fmt::format("  {} {}p50 {}", phase_name(*part),
                        speed ? count_text(*speed) + " tokens/s, " : "",
                        duration_text(static_cast<double>(part->time_ns().p50())));
  }
  return text;
}

std::string inference_rate(const v1::Process& process) {
  const v1::Summary* steady = find_summary(process, v1::STAGE_STEADY);
  if (!steady || steady->iterations() == 0) return "";
  if (std::string phases = phase_rates(process); !phases.empty()) return phases;
  return fmt::format("  {} {}inferences/s, p50 {}, p99 {}",
                     count_text(static_cast<double>(steady->iterations()) / seconds_of(process)),
                     process.every() > 1 ? "counted " : "",
                     duration_text(static_cast<double>(steady->time_ns().p50())),
                     duration_text(static_cast<double>(steady->time_ns().p99())));
}

ScreenRow listing_title(const State& state, size_t width) {
  const Listing& listing = *state.listing;
  const Query& query = listing.query;
  std::vector<Span> left{
      {fmt::format("By {}{}", query.by->name, query.tree ? ", as a tree" : ""), Style::kAccent}};
  if (!listing.process->has_markers()) left.push_back({"  no markers; Enter shows its hot code"});
  if (listing.view.summary.stage() != v1::STAGE_ALL)
    left.push_back({"  stage " + stage_name(listing.view.summary.stage()), Style::kWarning});
  if (query.phase) left.push_back({"  phase " + clipped(*query.phase, width / 4), Style::kWarning});
  if (!query.op.empty()) left.push_back({"  op " + clipped(query.op, width / 4), Style::kWarning});
  if (!query.filter.empty())
    left.push_back({"  filter " + clipped(query.filter, width / 4), Style::kWarning});
  left.push_back({inference_rate(*listing.process)});
  const size_t count = listing.keys.size();
  return spread(left,
                {{count ? fmt::format("{} of {}", state.cursor + 1, count) : "", Style::kFaint}},
                width);
}

ScreenRows listing_rows(State& state, Size size) {
  const Listing& listing = *state.listing;
  constexpr size_t kFewestForClosing = 10;
  const std::vector<ReportRow> closing =
      size.height >= kFewestForClosing ? closing_rows(listing) : std::vector<ReportRow>();
  const size_t room = state.page_rows =
      std::max<size_t>(room_after(size.height, 2 + closing.size()), 1);
  const size_t count = std::min(room, listing.keys.size());
  state.first_row = std::min({std::max(state.first_row, room_after(state.cursor + 1, room)),
                              state.cursor, listing.keys.size() - count});
  ScreenRows rows =
      fit_fields(op_fields(listing, state.first_row, count, closing, &state.chosen()->trends),
                 size.width, listing.view.order.key);
  for (size_t index = 1 + count; index < rows.size(); ++index)
    rows[index] = restyled(rows[index], index + 1 < rows.size() ? Style::kFaint : Style::kStrong);
  if (count > 0) {
    ScreenRow& selected = rows[1 + state.cursor - state.first_row];
    selected = restyled(selected, Style::kSelected);
  } else {
    const char* why = !listing.process->has_markers()
                          ? "Nothing was counted for any thread in this interval."
                      : listing.view.hidden_rows ? "No op passes the filter."
                      : listing.query.phase ? "No inference of this phase ended in this interval."
                                            : "No call ended in this interval.";
    rows.insert(rows.begin() + 1, {{{why, Style::kWarning}}});
  }
  rows.insert(rows.begin(), listing_title(state, size.width));
  return rows;
}

ScreenRows scrolled(State& state, const std::string& title, const ScreenRows& all, Size size) {
  const size_t room = state.page_rows = std::max<size_t>(room_after(size.height, 1), 1);
  const size_t first = state.pane_scroll =
      std::min(state.pane_scroll, room_after(all.size(), room));
  const size_t end = std::min(all.size(), first + room);
  const std::string place =
      all.size() > room ? fmt::format("lines {}-{} of {}", first + 1, end, all.size()) : "";
  ScreenRows rows{
      spread({{clipped(title, room_after(size.width, place.size() + 1)), Style::kAccent}},
             {{place, Style::kFaint}}, size.width)};
  rows.insert(rows.end(), all.begin() + static_cast<ptrdiff_t>(first),
              all.begin() + static_cast<ptrdiff_t>(end));
  return rows;
}

ScreenRows pane_rows(State& state, Size size) {
  if (state.pane == State::Pane::kHelp)
    return scrolled(state, "Keys and columns", help_rows(size.width), size);
  if (!state.listing) {
    if (state.trouble) return wrapped(size.width, *state.trouble, Style::kWarning);
    return wrapped(size.width,
                   state.board().reports == 0
                       ? "Counting the first interval..."
                       : "No process is being counted. Start one that has markers, or use `opstat "
                         "run -- COMMAND`, or name any of yours with --pid.",
                   Style::kPlain);
  }
  const Listing& listing = *state.listing;
  if (state.pane == State::Pane::kNotes)
    return scrolled(state, "Notes", fit_page(notes_under(listing.view, listing.query), size.width),
                    size);
  if (state.pane == State::Pane::kOps) return listing_rows(state, size);
  const std::string& op = state.detail->op;
  return scrolled(state, op.empty() ? listing.process->command() : op,
                  detail_rows(state, size.width), size);
}

ScreenRows status_rows(const State& state, Size size) {
  ScreenRows rows = wrapped(size.width, state.message, Style::kStrong);
  if (!state.listing || state.pane == State::Pane::kHelp) return rows;
  if (state.trouble)
    append(rows, wrapped(size.width, os::split(*state.trouble, '\n').front(), Style::kWarning));
  const Board::Entry& entry = *state.chosen();
  if (entry.state == Board::Entry::State::kEnded) {
    append(rows, wrapped(size.width,
                         fmt::format("Process {} has ended; this was its last interval.",
                                     entry.process->pid()),
                         Style::kWarning));
  } else if (!entry.is_running()) {
    append(rows, wrapped(size.width,
                         "The daemon no longer counts this process; this was its last interval.",
                         Style::kWarning));
  }
  if (state.pane != State::Pane::kNotes)
    append(rows, wrapped(size.width, caveats_of(*state.listing), Style::kWarning));
  append(rows, wrapped(size.width, state.remark, Style::kFaint));
  return rows;
}

}  // namespace

ScreenRows lay_out_screen(State& state, Size size) {
  constexpr Size kSmallest{40, 10};
  if (size.width < kSmallest.width || size.height < kSmallest.height)
    return rows_of(
        fmt::format("opstat top\nneeds {}x{}.\nq quits.", kSmallest.width, kSmallest.height));

  ScreenRows rows{title_row(state, size.width)};
  if (state.listing && state.pane != State::Pane::kHelp) append(rows, process_rows(state, size));
  if (size.height >= 2 * kSmallest.height) rows.emplace_back();
  ScreenRows foot = status_rows(state, size);
  foot.resize(std::min(foot.size(), size.height / 5));
  foot.push_back(key_bar(state, size.width));
  append(rows, pane_rows(state, {size.width, size.height - rows.size() - foot.size()}));
  rows.resize(size.height - foot.size());
  append(rows, foot);
  return rows;
}

}  // namespace opstat::client::top
