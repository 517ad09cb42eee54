// Puts this machine and its events into a report's terms.
#pragma once

#include <sys/utsname.h>

#include "collectors/events/event.h"
#include "collectors/events/machine.h"
#include "opstat/v1/report.pb.h"
#include "os/clock.h"
#include "os/procfs.h"
#include "os/text.h"

namespace opstat::collectors {

inline void describe_event(const Event& event, v1::Event& out) {
  out.set_name(event.name);
  out.set_generic_name(event.generic_name);
  out.set_meaning(event.meaning);
  out.set_level(event.level);
  out.set_kernel_mode(event.code.counts_kernel());
  out.set_source(event.code.is_hardware() ? v1::Event::SOURCE_HARDWARE
                                          : v1::Event::SOURCE_SOFTWARE);
  out.set_available(!event.unavailable);
  out.set_reason(event.unavailable.value_or(""));
}

inline void describe_window(uint64_t start_ns, uint64_t end_ns, v1::Report& out) {
  utsname host{};
  uname(&host);
  out.set_host(os::valid_utf8(host.nodename));
  out.set_kernel(os::valid_utf8(host.release));
  out.set_page_bytes(static_cast<uint32_t>(sysconf(_SC_PAGESIZE)));
  out.set_cpu(
      fmt::format("{} x {}", os::online_cpus().size(), os::valid_utf8(Machine::here().model())));
  out.set_start_unix_ns(
      static_cast<int64_t>(os::now_ns(CLOCK_REALTIME) - (os::now_ns() - start_ns)));
  out.set_duration_ns(end_ns > start_ns ? end_ns - start_ns : 0);
}

}  // namespace opstat::collectors
