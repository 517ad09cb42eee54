#include "client/render/top/state.h"

#include <algorithm>

#include "client/model/blocks.h"

namespace opstat::client::top {

State::State(Query asked) : query(std::move(asked)) {
  if (query.is_of_code()) {
    code_by = query.by;
    pane = Pane::kDetail;
    detail = Detail{query.op};
  }
  folds_when_crowded =
      !query.by && !query.tree && query.op.empty() && !(query.sort && query.sort->time);
  if (!query.by || query.is_of_code()) query.by = kByLayer;
}

void State::add(v1::Report report) {
  live.add(std::move(report), query, process_id);
  trouble.reset();
  if (paused || live.entries.empty()) return;
  // A script's child, or the next run, is of more interest than what has no ops or has ended.
  const Board::Entry* now = chosen();
  const Board::Entry& best = live.busiest();
  const auto has_ops = [](const Board::Entry& entry) {
    return entry.is_running() && entry.process->has_markers();
  };
  const bool is_better = now && (has_ops(best) ? !has_ops(*now)
                                               : best.is_running() && !now->is_running() &&
                                                     !now->process->has_markers());
  if (!now || (is_better && !process_is_users_choice && pane == Pane::kOps))
    process_id = best.process->id();
  list_again();
  if (!folds_when_crowded || !listing || listing->keys.empty() || !listing->process->has_markers())
    return;
  folds_when_crowded = false;
  if (query.by != kByLayer || query.tree ||
      !needs_blocks(*chosen()->process, v1::STAGE_ALL, {.limit = kRowsInTable}))
    return;
  query.by = kByBlock;
  list_again();
}

void State::list_again() {
  listing.reset();
  if (!chosen()) return;
  const std::vector<size_t>& keys = listing.emplace(chosen()->process, query).keys;
  const auto found = std::find(keys.begin(), keys.end(), followed);
  if (found != keys.end()) cursor = static_cast<size_t>(found - keys.begin());
  cursor = std::min(cursor, std::max<size_t>(keys.size(), 1) - 1);
}

void State::move_cursor(ptrdiff_t rows) {
  const auto moved = [&](size_t from) {
    return static_cast<size_t>(std::max<ptrdiff_t>(static_cast<ptrdiff_t>(from) + rows, 0));
  };
  if (pane != Pane::kOps) {
    pane_scroll = moved(pane_scroll);
  } else if (listing && !listing->keys.empty()) {
    cursor = std::min(moved(cursor), listing->keys.size() - 1);
    // At the top it stays at the top.
    followed = cursor > 0 ? std::optional(listing->keys[cursor]) : std::nullopt;
  }
}

}  // namespace opstat::client::top
