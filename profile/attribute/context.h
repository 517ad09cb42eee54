// What all the parts of attribution share.
#pragma once

#include "profile/call.h"

namespace opstat::profile {

struct Context {
  EventMask cpu_time_event() const { return layout.cpu_time ? bit(*layout.cpu_time) : 0; }
  EventMask faults_event() const { return layout.faults ? bit(*layout.faults) : 0; }
  // The events that come from the kernel's records.
  EventMask record_events() const { return cpu_time_event() | faults_event(); }

  EventLayout layout;
  bool follow_workers = true;  // whether a thread without markers works for another thread's call
  Names& names;
  CallSink& sink;
  uint64_t now = 0;  // the time of the latest input
};

}  // namespace opstat::profile
