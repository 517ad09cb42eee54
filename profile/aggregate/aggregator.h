// Sums the stream of calls over one window of time, in bounded memory.
#pragma once

#include <map>
#include <optional>

#include "profile/aggregate/tables.h"

namespace opstat::profile {

struct Stage {
  Tables tables;
  Histogram wall_ns;  // one entry an iteration; for the load, its length
  std::map<LabelId, Histogram> wall_ns_by_phase;
};

struct Window {
  uint64_t start_ns = 0;
  Tables all;
  // A stage without an entry in wall_ns has not happened in this window.
  Stage load;
  Stage first;
  Stage steady;
  uint64_t lost_calls = 0;
  uint64_t unmatched_markers = 0;
  uint64_t incomplete_calls = 0;
  uint64_t spoiled_iterations = 0;
  std::map<std::pair<Mishap::Misuse, OpId>, uint64_t> misuses;
};

class Aggregator final : public CallSink {
 public:
  Aggregator(size_t events, const Names& names, uint64_t start_ns)
      : events_(events), names_(names) {
    window_.start_ns = start_ns;
  }

  void on_call(const Call& call) override { add(call); }
  void on_remainder(const Remainder& remainder) override { add(remainder); }
  void on_iteration_begin(const Iteration& iteration) override;
  void on_iteration_end(const Iteration& iteration, bool whole) override;
  void on_mishap(const Mishap& mishap) override;

  const Window& window();
  // Starts the next window. An iteration under way goes to the window in which it ends.
  void restart(uint64_t start_ns);

 private:
  // Kept aside until it ends, so that a mean per iteration is over whole ones.
  struct OpenIteration {
    Batch batch;
    std::optional<Tables> overflow;
  };

  template <typename Counted>
  void add(const Counted& counted) {
    all_.add(counted, events_);
    if (all_.full()) window_.all.absorb(all_, names_);
    const auto found = open_.find(counted.iteration);
    if (found == open_.end()) return;
    auto& [batch, overflow] = found->second;
    batch.add(counted, events_);
    if (batch.full()) (overflow ? *overflow : overflow.emplace()).absorb(batch, names_);
  }

  size_t events_;
  const Names& names_;
  Window window_;
  Batch all_;
  std::map<IterationId, OpenIteration> open_;
};

}  // namespace opstat::profile
