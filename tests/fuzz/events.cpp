// Lists of events, as a viewer sends them, on several kinds of machine.
#include <linux/perf_event.h>

#include "collectors/events/machine.h"
#include "collectors/request/request.h"
#include "os/text.h"
#include "tests/fuzz/target.h"

namespace opstat::fuzz {
namespace {

const Target kEvents("events", [](Bytes bytes) {
  using collectors::Machine;
  static const std::array kMachines{Machine::discover(TEST_DATA "/machines/zen3"),
                                    Machine::discover(TEST_DATA "/machines/alder-lake"),
                                    Machine::discover(TEST_DATA "/machines/big-little"),
                                    Machine::discover(TEST_DATA "/machines/unknown")};
  const Machine& machine = kMachines[bytes.next() % kMachines.size()];
  const std::string_view list = bytes.take(SIZE_MAX);
  const auto events = collectors::parse_events(list, machine);
  if (!events)
    return expect(os::valid_utf8(events.error().message) == events.error().message,
                  "an error is UTF-8");
  for (const collectors::Event& event : *events) {
    expect(!event.name.empty() && os::valid_utf8(event.name) == event.name,
           "an event has a name in UTF-8");
    expect(event.codes.size() == machine.kinds.size(), "it has a place for each kind of core");
    for (const auto& code : event.codes) {
      perf_event_attr attr{};
      if (code && collectors::fill_attr({.tid = 1, .code = *code}, {}, attr))
        expect(attr.exclude_kernel || event.code.counts_kernel(),
               "kernel mode cannot pass the daemon's check unseen");
    }
  }
});

}  // namespace
}  // namespace opstat::fuzz
