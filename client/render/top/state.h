// The State of `top` is all that its screen depends on: the latest counts, and what the user has
// chosen. Keys and new reports change the State, and the screen is then drawn anew from it.
#pragma once

#include "client/render/top/board.h"
#include "client/render/top/hot_window.h"

namespace opstat::client::top {

struct State {
  enum class Pane : uint8_t { kOps, kDetail, kNotes, kHelp };

  // What Enter has opened.
  struct Detail {
    std::string op;  // empty for the whole process
    size_t key = 0;  // of its row
    HotWindow code{};
    std::optional<std::string> trouble{};  // why no samples come
  };

  explicit State(Query asked);

  const Board& board() const { return paused ? *paused : live; }
  const Board::Entry* chosen() const { return board().find(process_id); }
  void add(v1::Report report);
  // After a change of the board, the process or `query`.
  void list_again();
  void move_cursor(ptrdiff_t rows);

  Board live;
  std::optional<Board> paused;
  std::string process_id;
  bool process_is_users_choice = false;
  Query query;
  bool folds_when_crowded = false;  // the first interval with ops chooses between layers and blocks
  const Breakdown* code_by = kBySymbol;
  std::optional<Listing> listing;  // of the chosen process

  size_t cursor = 0;
  std::optional<size_t> followed;  // the key of the row that the cursor stays on
  size_t first_row = 0;
  size_t page_rows = 1;  // as many as the last screen had room for

  Pane pane = Pane::kOps;
  size_t pane_scroll = 0;
  std::optional<Detail> detail;
  bool typing_filter = false;

  std::optional<std::string> trouble;  // why there are no new counts
  std::string remark;                  // on the choice of daemon
  std::string message;                 // until the next key
  std::string recording;               // the file
};

}  // namespace opstat::client::top
