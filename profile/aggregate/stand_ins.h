// Under a budget, an adapter marks ops in only some inferences of a series. The latest of those
// then stands in for each later one that has no ops, so that every total is an estimate of the
// whole.
//
// The adapter draws the number of unmarked inferences before it sees the marked one, which keeps
// the estimate unbiased. An unmarked inference only raises a count here. Its stand-in's calls are
// added to the tables once for many, when a report is due or the stand-in is replaced.
#pragma once

#include "profile/aggregate/window.h"

namespace opstat::profile {

class StandIns {
 public:
  static constexpr size_t kMostEntries = 524'288;  // of all series together

  // Gets the calls of a stand-in, how often they have counted so far, and how often more they do.
  // `is_late` says that the inferences ended before it came, and so in no viewer's interval.
  using Add =
      std::function<void(const PhaseLogs& calls, uint64_t before, uint64_t times, bool is_late)>;

  StandIns(const CellBudget* budget, Add add) : budget_(budget), add_(std::move(add)) {}

  // Without calls, the series has no stand-in from now on.
  void replace(uint8_t series, std::optional<PhaseLogs> calls);
  void add_unmarked(uint8_t series) { ++series_[series].owed; }
  void flush();
  // It flushes, and frees the stand-ins.
  void finish();
  // The unmarked inferences whose series has no stand-in.
  uint64_t lacking() const;

 private:
  struct StandIn {
    std::optional<PhaseLogs> calls;
    size_t entries = 0;
    std::shared_ptr<void> lease;
    uint64_t counted = 0;
    uint64_t owed = 0;
  };

  void flush(StandIn& stand_in, bool is_late = false) const;

  const CellBudget* budget_;
  Add add_;
  std::map<uint8_t, StandIn> series_;
};

}  // namespace opstat::profile
