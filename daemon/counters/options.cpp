#include "daemon/counters/options.h"

namespace opstat::daemon {
namespace {

using collectors::Event;

bool contains(const std::vector<Event>& events, const Event& event) {
  return std::any_of(events.begin(), events.end(), [&](const Event& each) {
    return each.name == event.name && each.code == event.code;
  });
}

}  // namespace

CountingOptions combine(const CountingOptions& service,
                        const std::vector<ViewerOptions>& all_wanted,
                        const std::vector<Event>& current) {
  ViewerOptions all;
  for (const ViewerOptions& wanted : all_wanted) {
    all.events.insert(all.events.end(), wanted.events.begin(), wanted.events.end());
    if (wanted.mode) all.mode = fuller(*wanted.mode, all.mode.value_or(Mode::kOff));
    all.follow_workers = std::max(all.follow_workers, wanted.follow_workers);
    all.for_hot_code = all.for_hot_code || wanted.for_hot_code;
    all.keeps_counters = all.keeps_counters || wanted.keeps_counters;
    if (wanted.every) all.every = std::min(*wanted.every, all.every.value_or(UINT32_MAX));
  }
  CountingOptions options{service.events,
                          all.mode.value_or(service.mode),
                          all.follow_workers.value_or(service.follow_workers),
                          all.every.value_or(service.every),
                          all.every == 1U || service.marks_all,
                          all.for_hot_code || service.for_hot_code,
                          all.keeps_counters};
  std::vector<Event>& events = options.events;
  const Event free{.name = "", .generic_name = "", .code = {}, .unavailable = "nobody asks for it"};
  for (size_t index = events.size(); index < current.size(); ++index) {
    events.push_back(contains(all.events, current[index]) ? current[index] : free);
  }
  for (const Event& event : all.events) {
    if (contains(events, event)) continue;
    const auto index = std::find_if(events.begin(), events.end(),
                                    [](const Event& each) { return each.name.empty(); });
    if (index != events.end()) {
      *index = event;
    } else if (events.size() < profile::kMaxEvents) {
      events.push_back(event);
    }
  }
  while (!events.empty() && events.back().name.empty()) events.pop_back();
  return options;
}

profile::EventMask indices_of(const std::vector<Event>& among, const std::vector<Event>& events) {
  profile::EventMask indices = 0;
  for (size_t index = 0; index < events.size(); ++index) {
    if (!events[index].name.empty() && contains(among, events[index]))
      indices |= profile::bit(index);
  }
  return indices;
}

}  // namespace opstat::daemon
