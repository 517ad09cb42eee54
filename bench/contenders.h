// Ways to measure an empty region. Each runs rounds of kPairs begins and ends.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

inline constexpr size_t kPairs = 1000;  // few enough that the daemon keeps up

struct Contender {
  std::string name;
  std::function<void()> round;  // empty if it cannot run here
  std::string why_not{};
  std::vector<double> costs{};  // of a pair, in each round
};

Contender two_timestamps();
Contender markers(const char* name);

// These count cycles and instructions, or else task-clock and page-faults.
Contender register_reads();
Contender group_reads(bool hardware);
Contender papi_reads(bool hardware);

// On this thread. Returns -1 if it fails.
int open_event(uint32_t type, uint64_t config, int leader, bool user_mode_only);
