// Gives the table of series the processes' sums. It runs on the counting thread, and only takes
// snapshots there: the table adds them up in the background.
#pragma once

#include "daemon/metrics/series.h"

namespace opstat::daemon {

class SeriesFeed {
 public:
  SeriesFeed(SeriesTable& table, Background& background) : table_(table), background_(background) {}

  void configure(const SeriesTable::Options& options, const std::vector<collectors::Event>& events);
  // How often that has been done. Any thread may ask.
  uint64_t generation() const { return generation_; }
  bool shows(const Process& process) const;
  // Has what the process has counted since the last time added.
  void update(Process& process);
  void forget(Process& process);

 private:
  SeriesTable& table_;
  Background& background_;
  Users users_;
  std::set<const Process*> finished_;  // the table has their last sums
  std::atomic<uint64_t> generation_ = 0;
};

}  // namespace opstat::daemon
