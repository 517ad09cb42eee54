// Sums of calls: by op, and by op and shape, thread, phase or path.
//
// A call goes into one cell for its op, path, phase and thread together, and into a second for its
// shape, if it has one. Only a report sums the cells into rows. The combinations of keys have no
// bound, so past a limit a new one goes into a cell for each breakdown, and past another limit into
// its op's "(other)". Either way a call costs a few look-ups, however many cells there are.
//
// A copy is cheap, and another thread may read it.
#pragma once

#include <functional>
#include <list>

#include "profile/aggregate/call_log.h"

namespace opstat::profile {

// The samples of one event at one place in the code, on one path.
struct CodeKey {
  uint64_t hash() const { return hash_of({path, code, event}); }
  auto operator<=>(const CodeKey&) const = default;

  PathId path = kRootPath;
  CodeId code = kOtherCode;
  uint32_t event = 0;
};
struct CodeCell {
  CodeKey key;
  uint64_t amount = 0;
  double variance = 0;
};

// Gives leave to keep so many more cells, for as long as the result lives, or returns nothing.
using CellBudget = std::function<std::shared_ptr<void>(size_t cells)>;

class Tables {
 public:
  // Of the combinations, of each breakdown's own cells, and of the places in the code.
  static constexpr size_t kMostCells = 32'768;
  static constexpr size_t kMostShapeCells = 131'072;

  explicit Tables(BreakdownMask wanted = kEveryBreakdown, const CellBudget* budget = nullptr)
      : wanted_(wanted | bit(Breakdown::kOp)), budget_(budget) {}

  void add(const CallLog& log);
  // Adds the calls and samples of a log so many `times` more, after it has been added `before`.
  void add_again(const CallLog& log, uint64_t before, uint64_t times);
  // It takes a moment only: large tables are kept as they are, until merge_some() has come to them.
  void add(Tables other);
  // Returns whether there is more to merge.
  bool merge_some();

  size_t size() const;
  const RemainderSum& rest() const { return rest_; }
  // Those that feed the breakdown. A key may come several times. `columns` say what the cell's
  // numbers are.
  using VisitCell = std::function<void(const Cell&, const std::vector<NumberId>& columns)>;
  void for_each_cell(Breakdown by, const VisitCell& visit) const;
  void for_each_code(const std::function<void(const CodeCell&)>& visit) const;

 private:
  struct Unmerged {
    size_t left() const { return cells.size() - next_cell + code.size() - next_code; }

    SharedVector<Cell> cells;
    std::vector<NumberId> columns;
    SharedVector<CodeCell> code;
    std::vector<std::shared_ptr<void>> leases;
    size_t next_cell = 0;
    size_t next_code = 0;
  };
  struct Shelf {
    KeyedVector<Cell> cells;
    size_t paid_for = 0;
  };

  // Calls `add` with each cell that is to get what has this key.
  void place(const CellKey& whole, const auto& add);
  void place_apart(const CellKey& key, const auto& add);
  Cell* admit(Shelf& shelf, const CellKey& key, size_t most);
  void add_terms(Cell& cell, std::span<const CallLog::Term> terms);
  void make_room(Cell& cell, NumberId id);
  void merge(const Cell& added, const std::vector<NumberId>& columns);
  void merge(CodeCell added);

  BreakdownMask wanted_;
  const CellBudget* budget_;
  bool was_refused_ = false;  // then it does not ask the budget again for each call of one log
  Shelf combined_;
  std::array<Shelf, kAllBreakdowns.size()> apart_;  // by breakdown
  KeyedVector<CodeCell> code_;
  RemainderSum rest_;
  std::vector<NumberId> columns_;
  std::vector<uint16_t> column_of_;  // by a number's index, and from 1
  std::vector<std::shared_ptr<void>> leases_;
  std::list<Unmerged> unmerged_;
};

}  // namespace opstat::profile
