#include "profile/aggregate/tables.h"

namespace opstat::profile {
namespace {

constexpr BreakdownMask kByShape = bit(Breakdown::kShape);
constexpr size_t kMergedAtOnce = 512;

CellKey with_other_labels(const CellKey& key) {
  return CellKey{key.op, kOtherLabel, kOtherLabel, kOtherPath, 0, key.feeds}.only_for(key.feeds);
}

}  // namespace

[[gnu::noinline]] Cell* Tables::admit(Shelf& shelf, const CellKey& key, size_t most) {
  if (shelf.cells.size() >= most) return nullptr;
  if (budget_ && *budget_ && shelf.cells.size() >= shelf.paid_for) {
    constexpr size_t kCells = SharedVector<Cell>::kChunk;
    std::shared_ptr<void> lease = was_refused_ ? nullptr : (*budget_)(kCells);
    was_refused_ = !lease;
    if (!lease) return nullptr;
    leases_.push_back(std::move(lease));
    shelf.paid_for += kCells;
  }
  return &shelf.cells.add(key);
}

// What finds no room anywhere shares one cell of its op, which needs no leave.
[[gnu::noinline]] void Tables::place_apart(const CellKey& key, const auto& add) {
  BreakdownMask left = 0;
  for (const Breakdown by : kAllBreakdowns) {
    if (!(key.feeds & bit(by))) continue;
    const size_t most = by == Breakdown::kOp      ? SIZE_MAX
                        : by == Breakdown::kShape ? kMostShapeCells
                                                  : kMostCells;
    Shelf& shelf = apart_[static_cast<size_t>(by)];
    Cell* cell = shelf.cells.find(key.only_for(bit(by)));
    if (!cell) cell = admit(shelf, key.only_for(bit(by)), most);
    cell ? add(*cell) : void(left |= bit(by));
  }
  if (!left) return;
  const CellKey other = with_other_labels(key.only_for(left));
  Cell* cell = combined_.cells.find(other);
  add(cell ? *cell : combined_.cells.add(other));
}

[[gnu::always_inline]] inline void Tables::place(const CellKey& whole, const auto& add) {
  BreakdownMask wanted = wanted_ & whole.feeds;
  if (whole.shape != kNoLabel && (wanted & kByShape)) {
    const CellKey key{.op = whole.op, .shape = whole.shape, .feeds = kByShape};
    Cell* cell = apart_[static_cast<size_t>(Breakdown::kShape)].cells.find(key);
    cell ? add(*cell) : place_apart(CellKey(key), add);
    wanted &= ~kByShape;
  }
  if (!wanted) return;
  const CellKey key = (wanted | kByShape) == kEveryBreakdown  // the same, but quicker
                          ? CellKey{whole.op, kNoLabel, whole.phase, whole.path, whole.tid, wanted}
                          : whole.only_for(wanted);
  const bool is_apart = wanted == bit(Breakdown::kThread);
  Cell* cell =
      (is_apart ? apart_[static_cast<size_t>(Breakdown::kThread)] : combined_).cells.find(key);
  if (!cell && !is_apart) cell = admit(combined_, CellKey(key), kMostCells);
  cell ? add(*cell) : place_apart(CellKey(key), add);
}

[[gnu::noinline]] void Tables::make_room(Cell& cell, NumberId id) {
  uint16_t& column = column_of_[id.index()];
  if (!column) {
    columns_.push_back(id);
    column = static_cast<uint16_t>(columns_.size());
  }
  cell.numbers.resize(std::max<size_t>(cell.numbers.size(), column));
}

[[gnu::always_inline]] inline void Tables::add_terms(Cell& cell,
                                                     std::span<const CallLog::Term> terms) {
  const uint16_t* columns = column_of_.data();
  std::span<uint64_t> numbers = cell.numbers;
  for (const auto [value, id] : terms) {
    if (columns[id.index()] - size_t{1} >= numbers.size()) {
      make_room(cell, id);
      numbers = cell.numbers;
    }
    uint64_t& sum = numbers[columns[id.index()] - size_t{1}];
    sum = id.is_fraction()
              ? std::bit_cast<uint64_t>(std::bit_cast<double>(sum) + std::bit_cast<double>(value))
              : sum + value;
  }
}

[[gnu::flatten]] void Tables::add(const CallLog& log) {
  was_refused_ = false;
  column_of_.resize(kNumbers * kMaxEvents);
  const CallLog::Term* terms = log.terms().data();
  for (const CallLog::Entry& entry : log.entries()) {
    place(entry.key, [this, &entry, terms](Cell& cell) {
      cell.sampled |= entry.sampled;
      cell.scaled |= entry.scaled;
      if (entry.is_call) cell.wall_ns.add(entry.wall_ns);
      if (entry.shape) cell.shapes.add(entry.shape);
      add_terms(cell, {terms, entry.terms});
    });
    terms += entry.terms;
  }
  for (const Sample& sample : log.samples()) {
    const auto amount = static_cast<double>(sample.amount);
    merge({{sample.path, sample.code, sample.event}, sample.amount, amount * (amount - 1)});
  }
  if (log.rest()) rest_.add(*log.rest());
}

void Tables::add_again(const CallLog& log, uint64_t before, uint64_t times) {
  was_refused_ = false;
  column_of_.resize(kNumbers * kMaxEvents);
  const uint64_t excess = times * (2 * before + times - 1);
  const auto real = [](uint64_t number) { return static_cast<double>(number); };
  const auto bits = [](double number) { return std::bit_cast<uint64_t>(number); };
  std::span<const CallLog::Term> left = log.terms();
  std::vector<CallLog::Term> terms;
  for (const CallLog::Entry& entry : log.entries()) {
    terms = {{excess, {Number::kExcess}}, {entry.is_call ? times : 0, {Number::kEstimatedCalls}}};
    for (const auto [value, id] : left.first(entry.terms)) {
      terms.push_back(
          {id.is_fraction() ? bits(std::bit_cast<double>(value) * real(times)) : value * times,
           id});
      if (id.number != Number::kSelf) continue;
      terms.push_back({value * times, {Number::kStoodIn, id.event}});
      terms.push_back({bits(real(excess) * real(value)), {Number::kExcessSum, id.event}});
      terms.push_back(
          {bits(real(excess) * real(value) * real(value)), {Number::kExcessSquares, id.event}});
    }
    left = left.subspan(entry.terms);
    place(entry.key, [&](Cell& cell) {
      cell.sampled |= entry.sampled;
      cell.scaled |= entry.scaled;
      if (entry.is_call) cell.wall_ns.add(entry.wall_ns, times);
      if (entry.shape) cell.shapes.add(entry.shape);
      add_terms(cell, terms);
    });
  }
  for (const Sample& sample : log.samples()) {
    const double amount = real(sample.amount);
    merge({{sample.path, sample.code, sample.event},
           sample.amount * times,
           amount * (real(times) * (amount - 1) + real(excess) * amount)});
  }
}

void Tables::merge(const Cell& added, const std::vector<NumberId>& columns) {
  place(added.key, [&](Cell& cell) {
    cell.sampled |= added.sampled;
    cell.scaled |= added.scaled;
    cell.wall_ns.merge(added.wall_ns);
    cell.shapes.merge(added.shapes);
    for (size_t column = 0; column < added.numbers.size(); ++column) {
      const CallLog::Term term{added.numbers[column], columns[column]};
      if (term.value) add_terms(cell, {&term, 1});
    }
  });
}

[[gnu::noinline]] void Tables::merge(CodeCell added) {
  CodeCell* cell = code_.find(added.key);
  if (!cell && code_.size() >= kMostCells) {
    added.key.code = kOtherCode;
    cell = code_.find(added.key);
  }
  if (!cell) cell = &code_.add(added.key);
  cell->amount += added.amount;
  cell->variance += added.variance;
}

void Tables::add(Tables other) {
  other.rest_.add(rest_);
  if (size() == 0 && other.wanted_ == wanted_) {
    *this = std::move(other);
    return;
  }
  rest_ = other.rest_;
  unmerged_.splice(unmerged_.end(), other.unmerged_);
  for (const Shelf& shelf : other.apart_) {
    if (shelf.cells.size()) unmerged_.push_back({shelf.cells.elements(), other.columns_, {}, {}});
  }
  unmerged_.push_back({other.combined_.cells.elements(), std::move(other.columns_),
                       other.code_.elements(), std::move(other.leases_)});
  // A reader of a capture has nothing else to do, and never asks for the merging.
  constexpr size_t kMostUnmerged = 64;
  while (merge_some() && unmerged_.size() > kMostUnmerged) {
  }
}

bool Tables::merge_some() {
  was_refused_ = false;
  for (size_t merged = 0; merged < kMergedAtOnce && !unmerged_.empty(); ++merged) {
    column_of_.resize(kNumbers * kMaxEvents);
    Unmerged& part = unmerged_.front();
    if (part.next_cell < part.cells.size()) {
      merge(part.cells[part.next_cell++], part.columns);
    } else if (part.next_code < part.code.size()) {
      merge(part.code[part.next_code++]);
    } else {
      unmerged_.pop_front();
    }
  }
  return !unmerged_.empty();
}

size_t Tables::size() const {
  size_t cells = combined_.cells.size() + code_.size();
  for (const Shelf& shelf : apart_) cells += shelf.cells.size();
  for (const Unmerged& part : unmerged_) cells += part.left();
  return cells;
}

void Tables::for_each_cell(Breakdown by, const VisitCell& visit) const {
  const auto from = [&](size_t index, const SharedVector<Cell>& cells, const auto& columns) {
    for (; index < cells.size(); ++index) {
      if (cells[index].key.feeds & bit(by)) visit(cells[index], columns);
    }
  };
  from(0, combined_.cells.elements(), columns_);
  from(0, apart_[static_cast<size_t>(by)].cells.elements(), columns_);
  for (const Unmerged& part : unmerged_) from(part.next_cell, part.cells, part.columns);
}

void Tables::for_each_code(const std::function<void(const CodeCell&)>& visit) const {
  for (size_t index = 0; index < code_.size(); ++index) visit(code_.elements()[index]);
  for (const Unmerged& part : unmerged_) {
    for (size_t index = part.next_code; index < part.code.size(); ++index) visit(part.code[index]);
  }
}

}  // namespace opstat::profile
