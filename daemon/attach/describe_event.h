#pragma once

#include "collectors/events/event.h"
#include "opstat/v1/report.pb.h"

namespace opstat::daemon {

inline void describe_event(const collectors::Event& event, v1::Event& out) {
  out.set_name(event.name);
  out.set_generic_name(event.generic_name);
  out.set_meaning(event.meaning);
  out.set_level(event.level);
  out.set_source(event.code.is_hardware() ? v1::Event::SOURCE_HARDWARE
                                          : v1::Event::SOURCE_SOFTWARE);
  out.set_available(event.unavailable.empty());
  out.set_reason(event.unavailable);
}

}  // namespace opstat::daemon
