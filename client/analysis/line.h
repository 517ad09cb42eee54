// One row of a report, or several added up.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "opstat/v1/report.pb.h"
#include "profile/names.h"

namespace opstat::client {

struct Sum {
  bool is_estimate() const { return method > v1::METHOD_EXACT && method != v1::METHOD_SIMULATED; }

  uint64_t self = 0;
  uint64_t total = 0;
  uint64_t workers = 0;
  uint64_t partial_calls = 0;
  v1::Method method = v1::METHOD_EXACT;
  std::optional<uint64_t> error = 0;
  uint64_t waiting = 0;                     // a part of `self`
  uint64_t nested_waiting = 0;              // in a tree: that of the lines under it
  std::optional<uint64_t> waiting_error{};  // if that is sampled
};

struct Line {
  Line(const v1::Process& process, std::string its_name);
  Line(const v1::Process& process, const v1::Row& of);
  Line() = default;

  // Adds its calls, times and counts.
  void add(const Line& other);
  // Whether chance could have moved an event's share of waiting by a point.
  bool is_waiting_estimated(size_t event) const {
    const Sum sum = counts[event].value_or(Sum{});
    return sum.waiting_error && 100 * *sum.waiting_error > sum.self;
  }

  std::string name;
  std::string type;
  std::string shape;               // of its calls, or else its op's detail "Input 0"
  const v1::Op* op = nullptr;      // unless it is of several
  const v1::Row* row = nullptr;    // the same
  const v1::Code* code = nullptr;  // one of its instructions, if it is a place in the code
  uint32_t tid = 0;
  size_t depth = 0;
  uint64_t calls = 0;
  uint64_t self_ns = 0;
  uint64_t total_ns = 0;
  std::optional<profile::Work> work;       // of all its calls
  std::vector<std::optional<Sum>> counts;  // by event; nothing where it was not counted
};

const v1::Op& op_at(const v1::Process& process, uint32_t index);

// The names of the ops around a line of a tree, and then its own.
std::vector<std::string> path_of(const v1::Process& process, const Line& line);

}  // namespace opstat::client
