// A Board holds the latest interval of each process that `top` has seen, with the trends of its
// rows. A pause shows a copy of the Board, while the live Board goes on taking reports.
#pragma once

#include <set>

#include "client/render/top/trend.h"

namespace opstat::client::top {

struct Board {
  struct Entry {
    enum class State : uint8_t { kRunning, kEnded, kGone };  // gone: the daemon no longer has it

    bool is_running() const { return state == State::kRunning; }

    ProcessPointer process;
    State state = State::kRunning;
    size_t missed = 0;  // reports since the last that had it
    Trend cpu{};
    Trends trends{};
    std::set<std::string> phases{};  // of all its intervals so far
  };

  // Processes that have ended stay for a few intervals, and `kept` for good.
  void add(v1::Report report, const Query& query, const std::string& kept);
  const Entry* find(const std::string& id) const;
  // The one most worth a look: running, with markers, and busy. There must be one.
  const Entry& busiest() const;

  std::vector<Entry> entries;  // in a steady order
  v1::Report machine;          // the latest report, without its processes
  uint64_t reports = 0;
};

// The process's count of the event in its interval.
std::optional<Sum> total_of(const v1::Process& process, std::optional<size_t> event);

}  // namespace opstat::client::top
