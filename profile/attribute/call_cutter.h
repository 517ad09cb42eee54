// Cuts the calls that are open when an inference begins or ends, so that each count is in the
// inference in which it happened.
//
// A call that is cut still reaches the sink whole when it ends, for the totals over all calls and
// for whoever reads single calls. The stages get its pieces in its place. A piece is what the call
// has gained since the cut before, with the help that it has had so far.
#pragma once

#include "profile/attribute/help_matcher.h"

namespace opstat::profile {

class CallCutter {
 public:
  CallCutter(const Context& context, const Threads& threads, const Losses& losses,
             const Inferences& inferences, HelpMatcher& help)
      : context_(context),
        threads_(threads),
        losses_(losses),
        inferences_(inferences),
        help_(help) {}

  // Just before the load ends: it gets all that the open calls have counted.
  void cut_off_load(uint64_t time);
  // Just after an inference has begun or ended: cuts the calls that now belong to another.
  void cut_at_boundary(uint64_t time);
  // For a call that has been cut: the first just before its frame is closed, and the second after.
  void collect_help(const Frame& frame);
  void finish(Frame& frame);

 private:
  void give_piece(Frame& frame, const Call& so_far);

  const Context& context_;
  const Threads& threads_;
  const Losses& losses_;
  const Inferences& inferences_;
  HelpMatcher& help_;
};

}  // namespace opstat::profile
