// Splits events into groups that fit the PMU, and joins the groups' readings again.
#pragma once

#include <functional>
#include <span>

#include "collectors/events/event.h"
#include "profile/input.h"

namespace opstat::collectors {

struct GroupSpec {
  uint32_t turn = 0;           // as in opstat_welcome
  std::vector<size_t> events;  // of the process
  std::vector<EventCode> codes;
};

struct GroupPlan {
  // Whether these can be counted together on one kind of core: they must open, and also run.
  using Probe = std::function<Result<>(size_t kind, std::span<const EventCode> codes)>;

  // Places the `wanted` events. One that cannot be counted even alone gets the reason.
  static GroupPlan make(std::vector<Event>& events, profile::EventMask wanted, const Probe& probe);

  // The length of the readings of the groups that are enabled in a turn, or of all for 0.
  size_t reading_words(uint32_t turn) const;
  // An event's parts on several kinds of core are added up, each times its code's scale.
  void join(std::span<const uint64_t> words, uint32_t turn, profile::Reading& reading) const;

  std::vector<GroupSpec> groups;
  profile::EventMask events = 0;
  profile::EventMask on_some_kinds = 0;  // and not on all
  uint32_t turns = 0;
};

}  // namespace opstat::collectors
