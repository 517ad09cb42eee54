// The fast way for calls that nothing interrupts: no sample, fault, switch or other thread's
// marker. They count only CPU time, of their thread and of the workers that are running, and the
// thread's readings. So they need no frames. The result is the same as by CallMatcher, which a
// property test checks.
#pragma once

#include "profile/attribute/call_matcher.h"
#include "profile/attribute/timeline.h"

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
  // due before then. Returns what it has left.
  Run read(Run run, uint64_t until);

 private:
  struct Scan;

  bool runs_plainly(const Thread& thread) const;
  // Returns false if the workers' counts would not all go to this thread's calls.
  bool find_workers(const Thread& thread, PlainCalls::Context& context);
  void book_cpu_time(Thread& thread, const Scan& scan);
  void book_readings(Thread& thread, const Scan& scan, const Input& last);

  Context& context_;
  Threads& threads_;
  const Losses& losses_;
  const Inferences& inferences_;
  Ledger& ledger_;
  HelpMatcher& help_;
  CallMatcher& calls_;
  std::vector<uint32_t> workers_;
};

}  // namespace opstat::profile
