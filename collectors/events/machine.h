// The CPU at hand: a PMU for each kind of core that it has.
#pragma once

#include "collectors/events/cores.h"
#include "collectors/events/event.h"
#include "collectors/request/pmu.h"

namespace opstat::collectors {

struct CoreKind {
  Pmu pmu;
  const Core* core = nullptr;  // if opstat knows it
  bool arm = false;
  std::string id{};  // its MIDR, or its vendor, family and model
};

struct Machine {
  // `root` is where /proc and /sys are.
  static Machine discover(const std::string& root);
  static const Machine& here();

  bool hybrid() const { return kinds.size() > 1; }
  std::string name() const;
  // It tells CPUs apart that opstat has no table for too.
  std::string model() const;
  // That of the first kind that has one, since only such kinds count the events for it.
  TopDown top_down() const;

  bool has_pmu = false;
  std::vector<CoreKind> kinds;  // without a PMU, one that takes raw events and opens none
};

}  // namespace opstat::collectors
