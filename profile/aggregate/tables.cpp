#include "profile/aggregate/tables.h"

namespace opstat::profile {

PackedRow& Tables::row(Breakdown by, RowKey key) {
  auto& rows = rows_[static_cast<size_t>(by)];
  if (by != Breakdown::kOp && rows.size() >= kMostRows && !rows.contains(key)) {
    static_assert(kOtherLabel == kOtherPath);
    key.label = by == Breakdown::kThread ? 0 : kOtherLabel;
  }
  return rows[key];
}

void Tables::add(const Sample& sample) {
  const auto amount = static_cast<double>(sample.amount);
  add({sample.path, sample.code, sample.event}, {sample.amount, amount * (amount - 1)});
}

void Tables::add(CodeKey key, const CodeTally& added) {
  if (code_.size() >= kMostRows && !code_.contains(key)) key.code = kOtherCode;
  CodeTally& tally = code_[key];
  tally.amount += added.amount;
  tally.variance += added.variance;
}

size_t Tables::size() const {
  size_t rows = code_.size() / 4;  // which are small
  for (const auto& breakdown : rows_) rows += breakdown.size();
  return rows;
}

void Tables::merge(const Tables& other, bool brief) {
  rest_.add(other.rest_);
  for (size_t by = 0; by < (brief ? 1 : kBreakdowns); ++by) {
    for (const auto& [key, added] : other.rows_[by])
      row(static_cast<Breakdown>(by), key).merge(added);
  }
  if (brief) return;
  for (const auto& [key, added] : other.code_) add(key, added);
}

}  // namespace opstat::profile
