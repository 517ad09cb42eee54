#include "client/connect/requests.h"

#include "opstat/v1/service.pb.h"
#include "os/text.h"

namespace opstat::client {

void describe(const Bounds& bounds, v1::RecordRequest& out) {
  out.set_warmup(bounds.warmup);
  out.set_iterations(bounds.inferences);
  out.set_duration_ns(bounds.duration_ns);
}

void describe(const CountingOptions& options, v1::CountingOptions& out) {
  out.set_events(os::valid_utf8(options.events));
  if (!options.mode.empty())
    out.set_mode(options.mode == "off"     ? v1::MODE_OFF
                 : options.mode == "exact" ? v1::MODE_EXACT
                                           : v1::MODE_SAMPLED);
  if (!options.scope.empty())
    out.set_scope(options.scope == "thread" ? v1::SCOPE_THREAD : v1::SCOPE_PROCESS);
  out.set_every(options.every);
}

v1::CodeDetail code_detail_for(const Query& options) {
  if (!options.is_of_code())
    return options.needs_limits() ? v1::CODE_DETAIL_SYMBOLS : v1::CODE_DETAIL_NONE;
  return options.by == kBySymbol ? v1::CODE_DETAIL_SYMBOLS : v1::CODE_DETAIL_LINES;
}

}  // namespace opstat::client
