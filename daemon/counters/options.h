// How a process is to be counted, and how viewers' options change that.
#pragma once

#include "collectors/events/event.h"
#include "profile/counts.h"

namespace opstat::daemon {

enum class Mode : uint8_t { kOff, kSampled, kExact };

// Of two modes, the one that counts more.
constexpr Mode fuller(Mode a, Mode b) { return a == Mode::kExact || b == Mode::kOff ? a : b; }

struct CountingOptions {
  std::vector<collectors::Event> events;  // one without a name holds a free index
  Mode mode = Mode::kExact;
  bool follow_workers = true;
  uint32_t every = 1;
  bool marks_all = false;       // whatever budget the adapters have
  bool for_hot_code = false;    // worth more of the timer's samples
  bool keeps_counters = false;  // from the threads, whose user may have no right to kernel mode

  bool operator==(const CountingOptions&) const = default;
};

// What a viewer has asked for. The rest it takes as it is.
struct ViewerOptions {
  bool is_empty() const { return events.empty() && !mode && !follow_workers && !every; }

  std::vector<collectors::Event> events;
  std::optional<Mode> mode;
  std::optional<bool> follow_workers;
  std::optional<uint32_t> every;
  bool for_hot_code = false;
  bool keeps_counters = false;
};

// The service's events and all that viewers want, as far as there is room. A viewer's other options
// replace the service's, and among viewers the one that counts more wins. Events keep the indices
// that they have among the `current` ones.
CountingOptions combine(const CountingOptions& service,
                        const std::vector<ViewerOptions>& all_wanted,
                        const std::vector<collectors::Event>& current);

// The indices in `events` of those that are also in `among`.
profile::EventMask indices_of(const std::vector<collectors::Event>& among,
                              const std::vector<collectors::Event>& events);

}  // namespace opstat::daemon
