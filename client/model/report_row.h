// A ReportRow holds the calls, times and counts of one row of a report. It starts as a row that the
// daemon sent, or as the sum of several such rows. Each of its counts is a Sum, which keeps how the
// count was taken and how far it can be trusted, and which carries that along when rows are added.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/model/quantity.h"
#include "opstat/v1/report.pb.h"

namespace opstat::client {

// The error of a sum, from the independent errors of its two parts.
uint64_t in_quadrature(uint64_t a, uint64_t b);

struct Sum {
  // For calls in which an event was not counted at all. They make any sum a lower bound.
  static Sum uncounted(uint64_t calls);

  bool is_estimate() const { return client::is_estimate(method); }
  bool is_lower_bound() const { return partial_calls > 0 && !error; }
  // Whether chance could have moved the share of waiting by a point.
  bool is_waiting_estimated() const { return waiting_error && 100 * *waiting_error > self; }
  // Whether ratios, findings and comparisons may use this count of so many calls. A server's months
  // of calls do not lose those because one call in 1,000 was not counted in full.
  bool is_counted_well(uint64_t calls) const { return partial_calls <= calls / 1000; }
  // `self`, with its quality.
  Quantity quantity() const;
  // The same for a formula, in which a count that is counted well stands as a whole one.
  Quantity for_formula(uint64_t calls) const;
  // The same without `waiting`, since a spin loop's IPC and miss rate say nothing of the op.
  Quantity without_waiting(uint64_t calls) const;
  void add(const Sum& other);

  uint64_t self = 0;
  uint64_t total = 0;
  uint64_t workers = 0;
  uint64_t partial_calls = 0;
  v1::Method method = v1::METHOD_EXACT;
  std::optional<uint64_t> error = 0;
  uint64_t waiting = 0;                     // a part of `self`
  std::optional<uint64_t> waiting_error{};  // if that is sampled
};

// By event; nothing where it was not counted.
using Sums = std::vector<std::optional<Sum>>;

inline constexpr std::array kMemoryLevels{"L1", "L2", "L3", "DRAM"};

// As v1::Floor.
struct Floor {
  static Floor of(const v1::Row& row);
  void add(const Floor& other);

  double ns = 0;
  double compute_ns = 0;
  double compute_as_run_ns = 0;
  std::array<double, kMemoryLevels.size()> memory_ns{};
  bool is_known = false;
};

// The CPU time that samples stand for, by their multiplications' instruction set and data type.
using Multiplies = std::map<std::pair<std::string_view, std::string_view>, uint64_t>;

// The FLOPs and bytes that some calls state, and the wall time of those calls.
struct WorkSum {
  bool is_known() const { return has_stated && !has_unstated; }
  void add(const WorkSum& other);

  uint64_t flops = 0;
  uint64_t bytes = 0;
  uint64_t weight_bytes = 0;  // these three are parts of `bytes`
  uint64_t kv_cache_bytes = 0;
  uint64_t activation_bytes = 0;
  std::string_view type{};    // of the multiplications, if the sum's largest part has just one
  Floor floor{};              // if the report has roofs
  uint64_t wall_ns = 0;       // of the calls that state no work too
  bool has_stated = false;    // some of the calls state their work
  bool has_unstated = false;  // some do not, so `flops` and `bytes` are lower bounds
  bool has_estimated_time = false;
};

struct ReportRow {
  // The sum of the rows under a row of a tree.
  struct Nested {
    void add(const ReportRow& row);

    uint64_t calls = 0;  // as `calls_to_count`
    Sums counts;
  };

  ReportRow(const v1::Process& process, std::string its_name);
  ReportRow(const v1::Process& process, const v1::Row& of);
  ReportRow() = default;

  // Adds the other row's calls, times and counts. It leaves `work` alone, since an op's work
  // includes that of the ops nested in it, and only the caller knows whether one row is nested in
  // the other.
  void add(const ReportRow& other);
  bool is_waiting_estimated(size_t event) const {
    return counts[event] && counts[event]->is_waiting_estimated();
  }

  std::string name;
  std::string type;
  std::string group;           // the name of the sum that it goes into, if its breakdown has groups
  std::string group_type;      // of that sum
  std::string shape;           // of its calls, or else its op's detail "Input 0"
  const v1::Op* op = nullptr;  // unless it is of several
  const v1::Row* source = nullptr;  // the same
  const v1::Code* code = nullptr;   // one of its instructions, if it is a place in the code
  uint32_t tid = 0;
  size_t depth = 0;
  uint64_t calls = 0;
  uint64_t estimated_calls = 0;  // of those
  uint64_t self_ns = 0;
  uint64_t total_ns = 0;
  uint64_t cpu_wait_ns = 0;  // a part of `self_ns`
  WorkSum work;
  Multiplies multiplies;
  Sums counts;
  // The calls that `counts` should cover. An estimated op may leave its counts to the op around it.
  uint64_t calls_to_count = 0;
  Nested nested;
  // Each count is what was left of its own event, so the counts have no ratios.
  bool is_remainder = false;
};

const v1::Op& op_at(const v1::Process& process, uint32_t index);

// The names of the ops around a row of a tree, and then its own.
std::vector<std::string> path_of(const v1::Process& process, const ReportRow& row);

}  // namespace opstat::client
