#include "client/render/top/controls.h"

#include <algorithm>

#include "client/render/top/op_fields.h"

namespace opstat::client::top {
namespace {

template <typename Item>
Item neighbour(const std::vector<Item>& all, const Item& of, bool next) {
  const auto at = static_cast<size_t>(std::find(all.begin(), all.end(), of) - all.begin());
  return all[(at + (next ? 1 : all.size() - 1)) % all.size()];
}

void list_from_top(State& state) {
  state.cursor = 0;
  state.followed.reset();
  state.list_again();
}

void change_sort(State& state, bool next) {
  if (!state.listing) return;
  std::vector<SortKey> keys;
  for (const Field& field : op_fields(*state.listing, 0, 0, {}, nullptr)) {
    if (field.sort_key) keys.push_back(*field.sort_key);
  }
  state.query.sort = neighbour(keys, state.listing->view.order.key, next);
  list_from_top(state);
}

void change_grouping(State& state, bool next) {
  std::vector<const Breakdown*> choices;
  for (const Breakdown& by : breakdowns()) {
    if (by.is_of_ops_or_groups()) choices.push_back(&by);
  }
  state.query.by = neighbour(choices, state.query.by, next);
  list_from_top(state);
}

void change_process(State& state, bool next) {
  std::vector<std::string> ids;
  for (const Board::Entry& entry : state.board().entries) ids.push_back(entry.process->id());
  if (ids.empty()) return;
  state.process_id = neighbour(ids, state.process_id, next);
  state.process_is_users_choice = true;
  list_from_top(state);
}

void change_phase(State& state) {
  std::vector<std::optional<std::string>> choices{std::nullopt};
  if (const Board::Entry* entry = state.chosen())
    choices.insert(choices.end(), entry->phases.begin(), entry->phases.end());
  if (choices.size() == 1 && !state.query.phase)
    state.message = "This process's inferences have no phases.";
  state.query.phase = std::ranges::count(choices, state.query.phase)
                          ? neighbour(choices, state.query.phase, true)
                          : std::nullopt;
  list_from_top(state);
}

void show(State& state, State::Pane pane) {
  state.pane = pane;
  state.pane_scroll = 0;
  if (pane == State::Pane::kOps) state.detail.reset();
}

void go_back(State& state) {
  const bool over_detail = state.detail && state.pane != State::Pane::kDetail;
  show(state, over_detail ? State::Pane::kDetail : State::Pane::kOps);
}

void open_detail(State& state, State::Detail detail) {
  state.detail = std::move(detail);
  show(state, State::Pane::kDetail);
}

void open_row(State& state) {
  if (!state.listing) return;
  const Listing& listing = *state.listing;
  if (!listing.process->has_markers()) return open_detail(state, {});
  if (listing.keys.empty()) return;
  const ReportRow& row = listing.view.rows[state.cursor];
  state.followed = listing.keys[state.cursor];
  if (row.op) return open_detail(state, {row.name, listing.keys[state.cursor]});
  state.query.tree = !state.query.tree;
  state.list_again();
}

void edit_filter(State& state, const Key& key) {
  using Kind = Key::Kind;
  std::string& filter = state.query.filter;
  if (key.kind == Kind::kText) filter += key.text;
  if (key.kind == Kind::kEscape || key.kind == Kind::kEraseLine) filter.clear();
  if (key.kind == Kind::kBackspace) {
    const auto continues = [](char byte) { return (byte & 0xc0) == 0x80; };  // in UTF-8
    while (!filter.empty() && continues(filter.back())) filter.pop_back();
    if (!filter.empty()) filter.pop_back();
  }
  state.typing_filter = key.kind != Kind::kEnter && key.kind != Kind::kEscape;
  if (key.kind != Kind::kEnter) list_from_top(state);
}

// Returns false for a key that does not move.
bool navigate(State& state, Key::Kind kind) {
  using Kind = Key::Kind;
  constexpr ptrdiff_t kFar = 1 << 30;
  const auto page = static_cast<ptrdiff_t>(state.page_rows);
  const std::map<Kind, ptrdiff_t> steps{{Kind::kUp, -1},        {Kind::kDown, 1},
                                        {Kind::kPageUp, -page}, {Kind::kPageDown, page},
                                        {Kind::kHome, -kFar},   {Kind::kEnd, kFar}};
  if (steps.contains(kind)) state.move_cursor(steps.at(kind));
  return steps.contains(kind);
}

void press_among_ops(State& state, const Key& key) {
  using Kind = Key::Kind;
  const std::string& letter = key.text;
  if (key.kind == Kind::kEnter) open_row(state);
  if (key.kind == Kind::kEscape && !state.query.filter.empty()) edit_filter(state, key);
  if (key.kind == Kind::kTab || key.kind == Kind::kBackTab)
    change_process(state, key.kind == Kind::kTab);
  if (letter == "s" || letter == ">" || key.kind == Kind::kRight) change_sort(state, true);
  if (letter == "S" || letter == "<" || key.kind == Kind::kLeft) change_sort(state, false);
  if (letter == "g" || letter == "G") change_grouping(state, letter == "g");
  if (letter == "P") change_phase(state);
  if (letter == "/") state.typing_filter = true;
  if (letter == "c" && state.listing) open_detail(state, {});
  if (letter == "t") {
    state.query.tree = !state.query.tree;
    list_from_top(state);
  }
}

}  // namespace

Request press(State& state, const Key& key) {
  using Kind = Key::Kind;
  using Pane = State::Pane;
  state.message.clear();
  if (navigate(state, key.kind)) return Request::kNone;
  if (state.typing_filter && key.kind != Kind::kFunction) {
    edit_filter(state, key);
    return Request::kNone;
  }
  state.typing_filter = false;
  const std::string& letter = key.text;
  const auto toggle = [&](Pane pane) { state.pane == pane ? go_back(state) : show(state, pane); };
  if (letter == "q") return Request::kQuit;
  if (letter == "r") return Request::kRecord;
  if (letter == "j" || letter == "k") {
    state.move_cursor(letter == "j" ? 1 : -1);
  } else if (letter == "?" || letter == "h") {
    toggle(Pane::kHelp);
  } else if (letter == "n" && state.listing) {
    toggle(Pane::kNotes);
  } else if (letter == "p" || letter == " ") {
    state.paused = state.paused ? std::nullopt : std::optional(state.live);
    if (!state.chosen() && !state.board().entries.empty())
      state.process_id = state.board().busiest().process->id();
    state.list_again();
  } else if (state.pane == Pane::kOps) {
    press_among_ops(state, key);
  } else if (key.kind == Kind::kEscape || key.kind == Kind::kEnter || key.kind == Kind::kLeft ||
             key.kind == Kind::kBackspace) {
    go_back(state);
  }
  return Request::kNone;
}

}  // namespace opstat::client::top
