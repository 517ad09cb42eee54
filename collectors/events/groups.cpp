#include "collectors/events/groups.h"

#include <opstat/abi.h>

#include <algorithm>
#include <utility>

namespace opstat::collectors {
namespace {

using profile::bit;
using profile::EventMask;
using profile::for_each_event;

GroupSpec group_on(const std::vector<Event>& events, EventMask chosen, size_t kind, uint32_t turn) {
  GroupSpec group{turn, {}, {}};
  for_each_event(chosen, [&](size_t index) {
    if (const auto& code = events[index].codes[kind]) {
      group.events.push_back(index);
      group.codes.push_back(*code);
    }
  });
  return group;
}

// The events whose ratios the table shows, the most wanted first. Each bundle shares a turn if it
// can. Bundles overlap, so that a smaller one is tried where a larger one does not fit.
std::vector<EventMask> bundles_of(const std::vector<Event>& events, EventMask hardware) {
  const auto named = [&](std::initializer_list<std::string_view> names) {
    EventMask bundle = 0;
    for (const std::string_view name : names) {
      EventMask found = 0;
      for_each_event(hardware, [&](size_t index) {
        if (!found && events[index].generic_name == name) found = bit(index);
      });
      bundle |= found;
    }
    return bundle;
  };
  const EventMask top_down = named({"td-slots", "td-frontend", "td-backend", "td-issued",
                                    "td-retired", "td-recovery", "td-dropped", "td-clears"});
  // Without an event for slots, the top-down shares are of cycles.
  const EventMask whole = top_down && !named({"td-slots"}) ? named({"cycles"}) : 0;
  std::vector<EventMask> bundles{top_down | whole, top_down, named({"cycles", "instructions"}),
                                 named({"cache-references", "cache-misses"}),
                                 named({"branches", "branch-misses"})};
  for_each_event(hardware, [&](size_t index) { bundles.push_back(bit(index)); });
  return bundles;
}

class Packer {
 public:
  Packer(std::vector<Event>& events, const GroupPlan::Probe& probe)
      : events_(events), probe_(probe) {}

  // Drops the event from the kinds of core that refuse it. Returns whether any is left.
  bool try_alone(size_t index) {
    Event& event = events_[index];
    std::string reason = "no kind of core here has it";
    for (size_t kind = 0; kind < event.codes.size(); ++kind) {
      if (!event.codes[kind]) continue;
      if (const auto works = probe_(kind, std::span(&*event.codes[kind], 1)); !works) {
        reason = works.error().message;
        event.codes[kind].reset();
      }
    }
    const bool any = std::any_of(event.codes.begin(), event.codes.end(),
                                 [](auto& code) { return code.has_value(); });
    if (!any) event.unavailable = reason;
    return any;
  }

  std::vector<EventMask> pack(EventMask hardware) {
    if (hardware == 0) return {};
    if (fits(hardware)) return {hardware};
    EventMask left = hardware;
    for (const EventMask bundle : bundles_of(events_, hardware)) {
      const EventMask rest = bundle & left;
      if (rest == 0 || !fits(rest)) continue;
      place(rest);
      left &= ~rest;
    }
    return turns_;
  }

 private:
  bool fits(EventMask chosen) {
    for (size_t kind = 0; kind < events_.front().codes.size(); ++kind) {
      const GroupSpec group = group_on(events_, chosen, kind, 0);
      if (group.codes.size() > 1 && !probe_(kind, group.codes)) return false;
    }
    return true;
  }

  void place(EventMask bundle) {
    const auto room = std::find_if(turns_.begin(), turns_.end(),
                                   [&](EventMask turn) { return fits(turn | bundle); });
    (room == turns_.end() ? turns_.emplace_back() : *room) |= bundle;
  }

  std::vector<Event>& events_;
  const GroupPlan::Probe& probe_;
  std::vector<EventMask> turns_;
};

bool enabled(const GroupSpec& group, uint32_t turn) {
  return !turn || !group.turn || group.turn == turn;
}

}  // namespace

GroupPlan GroupPlan::make(std::vector<Event>& events, EventMask wanted, const Probe& probe) {
  Packer packer(events, probe);
  GroupPlan plan;
  EventMask software = 0;
  for_each_event(wanted, [&](size_t index) {
    if (!packer.try_alone(index)) return;
    const Event& event = events[index];
    plan.events |= bit(index);
    if (!event.code.is_hardware()) software |= bit(index);
    if (std::count(event.codes.begin(), event.codes.end(), std::nullopt) > 0)
      plan.on_some_kinds |= bit(index);
  });
  if (plan.events == 0) return plan;

  const size_t kinds = events.front().codes.size();
  std::vector<EventMask> turns = packer.pack(plan.events & ~software);
  plan.turns = turns.size() > 1 ? static_cast<uint32_t>(turns.size()) : 0;
  // Software events must not stop when a hardware group does.
  if (turns.size() == 1 && kinds == 1) turns[0] |= std::exchange(software, 0);
  if (software) plan.groups.push_back(group_on(events, software, 0, 0));
  size_t counters = static_cast<size_t>(std::popcount(software));
  for (uint32_t turn = 0; turn < turns.size(); ++turn) {
    counters += kinds * static_cast<size_t>(std::popcount(turns[turn]));
    if (counters > OPSTAT_MAX_COUNTERS || plan.groups.size() + kinds > OPSTAT_MAX_GROUPS) {
      plan.events &= ~turns[turn];
      plan.turns -= plan.turns > 0;
      for_each_event(turns[turn], [&](size_t index) {
        events[index].unavailable =
            "there are too many events for so many kinds of core; name fewer with -e";
      });
      continue;
    }
    for (size_t kind = 0; kind < kinds; ++kind) {
      GroupSpec group = group_on(events, turns[turn], kind, turns.size() > 1 ? turn + 1 : 0);
      if (!group.codes.empty()) plan.groups.push_back(std::move(group));
    }
  }
  return plan;
}

size_t GroupPlan::reading_words(uint32_t turn) const {
  size_t words = 0;
  for (const GroupSpec& group : groups) words += enabled(group, turn) ? 2 + group.events.size() : 0;
  return words;
}

void GroupPlan::join(std::span<const uint64_t> words, uint32_t turn,
                     profile::Reading& reading) const {
  reading.events = 0;
  for (const GroupSpec& group : groups) {
    if (!enabled(group, turn)) continue;
    for (size_t member = 0; member < group.events.size(); ++member) {
      const size_t event = group.events[member];
      if (!profile::has(reading.events, event)) {
        reading.enabled_ns[event] = words[0];  // all its parts were enabled together
        reading.running_ns[event] = reading.values[event] = 0;
      }
      reading.events |= bit(event);
      reading.running_ns[event] += words[1];
      reading.values[event] += words[2 + member] * group.codes[member].scale;
    }
    words = words.subspan(2 + group.events.size());
  }
}

}  // namespace opstat::collectors
