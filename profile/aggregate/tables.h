// Sums of calls: by op, and by op and shape, thread, phase or path.
#pragma once

#include <array>
#include <map>

#include "profile/aggregate/row.h"
#include "profile/call.h"

namespace opstat::profile {

// The sum of remainders.
struct RemainderSum {
  template <typename Part>
  void add(const Part& part) {
    outside_ops += part.outside_ops;
    marker_overhead += part.marker_overhead;
    from_samples += part.from_samples;
    unattributed += part.unattributed;
    coverage += part.coverage;
    for (size_t event = 0; event < kMaxEvents; ++event) variance[event] += part.variance[event];
  }

  Counts outside_ops;
  Counts marker_overhead;
  Counts from_samples;
  Counts unattributed;
  Coverage coverage;
  std::array<double, kMaxEvents> variance{};
};

enum class Breakdown : uint8_t { kOp, kShape, kThread, kPhase, kPath };
inline constexpr size_t kBreakdowns = 5;

struct RowKey {
  // In a thread's row: what it did in no known op.
  static constexpr OpId kNoOp = ~0U;

  OpId op = kOtherOp;
  uint32_t label = 0;  // the shape, thread, phase or path

  auto operator<=>(const RowKey&) const = default;
};

// The samples of one event at one place in the code, on one path.
struct CodeKey {
  PathId path = kRootPath;
  CodeId code = kOtherCode;
  uint32_t event = 0;

  auto operator<=>(const CodeKey&) const = default;
};
struct CodeTally {
  uint64_t amount = 0;
  double variance = 0;
};

class Tables {
 public:
  // For each breakdown but the one by op. Later keys go to their op's "(other)" row.
  static constexpr size_t kMostRows = 32'768;

  PackedRow& row(Breakdown by, RowKey key);
  void add(const Remainder& remainder) { rest_.add(remainder); }
  void add(const Sample& sample);
  // In brief, only the rows by op and the rest.
  void merge(const Tables& other, bool brief = false);

  const std::map<RowKey, PackedRow>& rows(Breakdown by) const {
    return rows_[static_cast<size_t>(by)];
  }
  size_t size() const;
  const RemainderSum& rest() const { return rest_; }
  const std::map<CodeKey, CodeTally>& code() const { return code_; }

 private:
  void add(CodeKey key, const CodeTally& added);

  std::array<std::map<RowKey, PackedRow>, kBreakdowns> rows_;
  std::map<CodeKey, CodeTally> code_;
  RemainderSum rest_;
};

}  // namespace opstat::profile
