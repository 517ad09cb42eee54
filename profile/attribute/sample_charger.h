// Gives samples to calls, with how uncertain they are and where in the code they fell.
#pragma once

#include "profile/attribute/held_samples.h"
#include "profile/attribute/ledger.h"

namespace opstat::profile {

class SampleCharger {
 public:
  SampleCharger(const Context& context, const Threads& threads, const Losses& losses,
                const Inferences& inferences, Ledger& ledger, HeldSamples& held)
      : context_(context),
        threads_(threads),
        losses_(losses),
        inferences_(inferences),
        ledger_(ledger),
        held_(held) {}

  void set_locator(CodeLocator* locator) { locator_ = locator; }
  void forget(EventMask events);
  // So that the events are known to be sampled before any sample has come.
  void expect(EventMask events);

  // A kSample, or a kFault.
  void charge_sample(Thread& thread, const Input& input, size_t event);
  // The CPU time itself comes from the switches. A timer's sample only says what it was spent on.
  void note_timer(Thread& thread, const Input& input);
  // What a thread's counters have seen since its last samples, over its whole life.
  void charge_left_over(const Thread& thread, const Counts& left_over, bool may_be_of_calls);

  Sampling sampling() const;

 private:
  struct Sums {
    double amounts = 0;
    double squares = 0;
  };

  // Returns whether the code only waits.
  bool locate(const Thread& thread, const Destination& to, const Input& input, size_t event);

  const Context& context_;
  const Threads& threads_;
  const Losses& losses_;
  const Inferences& inferences_;
  Ledger& ledger_;
  HeldSamples& held_;
  CodeLocator* locator_ = nullptr;
  std::array<Sums, kMaxEvents> sums_{};
  Counts left_over_;  // by the counters that are closed
  uint64_t spin_ns_ = 0;
};

}  // namespace opstat::profile
