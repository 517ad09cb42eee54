// Formulas and tables ask for events by what they mean, such as "cycles", whatever name the user
// gave them. KnownEvents finds those among a process's available events, and gives their indices.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "opstat/v1/report.pb.h"
#include "profile/counts.h"

namespace opstat::client {

// The indices of the available events that have a meaning of their own.
struct KnownEvents {
  explicit KnownEvents(const v1::Process& process, profile::EventMask among = ~0U);

  std::optional<size_t> find(const std::string& generic_name) const;

  std::map<std::string, size_t> by_name;
  std::optional<size_t> cpu_time;
  std::optional<size_t> misses;  // those that the table is about: of the farthest cache, if any
};

// Which of these events the user means by `given`, which may be spelled in any way that -e takes.
std::optional<size_t> find_event_name(const std::vector<std::string>& names,
                                      std::string_view given);

// Whether an event counts nanoseconds.
bool counts_time(const v1::Event& event);

}  // namespace opstat::client
