// Page faults and CPU time, which come from the kernel's records of each fault and each switch. The
// records are read for a whole family at once. This is one process's part: it takes that process's
// records, and has the kernel's own totals, against which missing records show.
#pragma once

#include "collectors/perf/totals.h"
#include "daemon/counters/count_source.h"
#include "daemon/counters/target.h"

namespace opstat::daemon {

class RecordSource final : public CountSource {
 public:
  RecordSource(const Target& target, collectors::EventOpener& opener)
      : target_(target), opener_(opener) {}

  void start(bool from_exec) override;
  void read_totals(SourceTotals& totals) override;
  void describe(profile::EventMask available, v1::Process& out) const override;
  void close() override;

  // Goes on with what start() has left, for a process of many threads. Returns whether that is all.
  bool finish_starting();
  bool is_starting() const { return opening_.has_value(); }
  void add(const profile::Input& input, profile::Timeline::Stream& stream);
  // The kernel's own count, if it could be opened.
  std::optional<uint64_t> read_faults() const {
    return totals_ ? std::optional(totals_->read().faults) : std::nullopt;
  }
  // For a process that was running already: no record says which of its threads are on a CPU.
  void find_running_threads();
  // The totals of these events start from here.
  void restart(profile::EventMask events);

  bool has_lost_records() const { return has_lost_records_; }
  // As of the last read_totals(): in all, and when the event began to be counted.
  uint64_t cpu_ns() const { return latest_.cpu_ns; }
  uint64_t cpu_ns_before(size_t event) const { return before_[event].cpu_ns; }

 private:
  const Target& target_;
  collectors::EventOpener& opener_;
  std::optional<collectors::Totals> opening_;
  std::optional<collectors::Totals> totals_;
  collectors::Totals::Values latest_;
  std::array<collectors::Totals::Values, profile::kMaxEvents> before_{};
  bool has_lost_records_ = false;
};

}  // namespace opstat::daemon
