// What --sort takes.
#pragma once

#include <array>
#include <string>

#include "client/model/metrics.h"
#include "opstat/v1/report.pb.h"

namespace opstat::client {

// A point in the distribution of a row's wall times.
struct CallTime {
  const char* key;
  const char* heading;
  uint64_t (v1::Times::*get)() const;
};

inline constexpr std::array kCallTimes{CallTime{"p50", "P50", &v1::Times::p50},
                                       CallTime{"p99", "P99", &v1::Times::p99},
                                       CallTime{"max", "MAX", &v1::Times::max}};

struct SortKey {
  enum class Kind : uint8_t { kName, kCalls, kWall, kCpu, kCallTime, kMetric, kEvent, kGain };

  // Any word that is not in sort_keys() is taken for an event. Only a report can tell if it is one.
  static SortKey parse(std::string_view word);
  // For the kinds that have only one key.
  static SortKey of(Kind kind);
  static SortKey of(const CallTime& time) { return {Kind::kCallTime, time.key, &time}; }
  static SortKey of(const Metric& metric) { return {Kind::kMetric, metric.key, nullptr, &metric}; }
  static SortKey of(const v1::Event& event) { return {Kind::kEvent, event.name()}; }

  // The order of `explain`, which --sort does not take.
  static SortKey gain() { return {Kind::kGain, "the time to be gained"}; }

  bool operator==(const SortKey&) const = default;

  Kind kind = Kind::kName;
  std::string name;
  const CallTime* time = nullptr;
  const Metric* metric = nullptr;
};

// All but those of events.
const std::vector<SortKey>& sort_keys();
// Their names, with commas between.
std::string sort_key_names();

}  // namespace opstat::client
