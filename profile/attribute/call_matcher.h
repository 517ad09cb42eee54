// Matches the begins and ends of ops into calls, and reports the markers that do not match.
#pragma once

#include "profile/attribute/call_cutter.h"
#include "profile/attribute/held_samples.h"
#include "profile/attribute/stated_work.h"

namespace opstat::profile {

class CallMatcher {
 public:
  CallMatcher(const Context& context, Threads& threads, const Inferences& inferences,
              Ledger& ledger, Frames& frames, HelpMatcher& help, CallCutter& cutter,
              const StatedWork& work)
      : context_(context),
        threads_(threads),
        inferences_(inferences),
        ledger_(ledger),
        frames_(frames),
        help_(help),
        cutter_(cutter),
        work_(work) {}

  void begin(Thread& thread, const Input& marker);
  void end(Thread& thread, const Input& marker);
  // The innermost call ends, and has turned out to be of the marker's op.
  void end_as(Thread& thread, const Input& marker, HeldSamples& held);

  // For calls that a thread has reported afterwards. If that came too late, their counts have gone
  // to the call around them, and they are marked as partial.
  void begin_earlier(Thread& thread, const Input& input);
  void begin_span(Thread& thread, const Input& input);
  void end_span(Thread& thread, uint64_t time);

  // After a gap in which the thread has dropped its markers.
  void resume(Thread& thread, const Input& marker);

  // Each call has a serial of its own.
  uint64_t next_serial() { return ++calls_begun_; }
  uint64_t calls_begun() const { return calls_begun_; }

 private:
  void report(Thread& thread, size_t index, uint64_t time);
  void end_stray(Thread& thread, OpId op);

  const Context& context_;
  Threads& threads_;
  const Inferences& inferences_;
  Ledger& ledger_;
  Frames& frames_;
  HelpMatcher& help_;
  CallCutter& cutter_;
  const StatedWork& work_;
  uint64_t calls_begun_ = 0;
};

}  // namespace opstat::profile
