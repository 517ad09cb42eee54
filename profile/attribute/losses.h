// Knows which events are not being recorded in full, so that the calls that are open meanwhile can
// be marked as partial or as sampled.
#pragma once

#include "profile/attribute/threads.h"

namespace opstat::profile {

class Losses {
 public:
  Losses(const Context& context, Threads& threads) : context_(context), threads_(threads) {}

  void begin_record_loss();
  void end_record_loss();
  bool is_losing_records() const { return open_record_losses_ > 0; }
  void set_sample_loss(EventMask events, bool begins);

  // While a worker has no records, a call that begins or ends may lack some of its work.
  void set_late_workers(bool any) { has_late_workers_ = any; }

  // While faults are thinned, a record of one stands for several.
  void set_thinning(bool thins);
  EventMask thinned() const { return thinned_; }

  // The events of which some counts may be missing right now.
  EventMask uncertain_events() const;
  // A frame goes to the first when it opens or is cut, and to the second before its counts are
  // used.
  void start_watching(Frame& frame) const;
  void mark_losses(Frame& frame) const;

 private:
  EventMask of_late_workers() const {
    return has_late_workers_ ? context_.record_events() | context_.layout.group : 0;
  }

  const Context& context_;
  Threads& threads_;
  uint32_t record_losses_ = 0;
  uint32_t open_record_losses_ = 0;
  std::array<uint32_t, kMaxEvents> open_sample_losses_{};
  EventMask losing_samples_ = 0;  // the events that have any
  EventMask thinned_ = 0;
  bool has_late_workers_ = false;
};

}  // namespace opstat::profile
