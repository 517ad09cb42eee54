// The fast way for calls in which nothing else happens: no reading, sample, fault or switch, and no
// other thread that works for them. All that they count is CPU time, so they need no frames. The
// result is the same as by CallMatcher, which a property test checks.
#pragma once

#include "profile/attribute/call_matcher.h"

namespace opstat::profile {

class PlainCallReader {
 public:
  PlainCallReader(Context& context, Threads& threads, const Losses& losses,
                  const Inferences& inferences, Ledger& ledger, HelpMatcher& help,
                  CallMatcher& calls)
      : context_(context),
        threads_(threads),
        losses_(losses),
        inferences_(inferences),
        ledger_(ledger),
        help_(help),
        calls_(calls) {}

  // Takes whole calls off the front of one thread's inputs, up to `until`. No other input may be
  // due before then. Returns how many inputs it took.
  size_t read(std::span<const Input> inputs, uint64_t until);

 private:
  bool runs_plainly(const Thread& thread) const;

  Context& context_;
  Threads& threads_;
  const Losses& losses_;
  const Inferences& inferences_;
  Ledger& ledger_;
  HelpMatcher& help_;
  CallMatcher& calls_;
  std::vector<PlainCall> read_;
};

}  // namespace opstat::profile
