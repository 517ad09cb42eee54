// What all the kinds of request from viewers share.
//
// Their errors carry ESRCH for a process that is not there for this caller, EINVAL for a bad
// request, EACCES for what the caller may not ask for, and EAGAIN for a limit.
#pragma once

#include "daemon/processes/registry.h"

namespace opstat::v1 {
class CountingOptions;
class TryEventsReply;
}  // namespace opstat::v1

namespace opstat::daemon {

using profile::ViewerId;

class ViewerIds {
 public:
  ViewerId next() { return ++last_; }

 private:
  ViewerId last_ = profile::kWholeLife;
};

Result<ViewerOptions> viewer_options_of(const Caller& caller, const v1::CountingOptions& asked);

// The same words whether it is another's or nobody's, so that they give nothing away.
tl::unexpected<Error> not_counted(uint32_t pid);

// Adds whether one event, or each of a set, can be counted.
Result<> try_event(collectors::EventOpener& opener, const Caller& caller, const std::string& name,
                   v1::TryEventsReply& out);

}  // namespace opstat::daemon
