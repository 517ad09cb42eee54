// A Run is what a comparison keeps of one report: the sums of its rows, and the conditions under
// which they were counted. A comparison may have hundreds of runs, so it does not keep their
// reports.
#pragma once

#include <map>
#include <set>

#include "client/model/compare/limit_change.h"
#include "client/model/query.h"
#include "opstat/v1/report.pb.h"
#include "os/error.h"

namespace opstat::client {

inline constexpr const char* kWall = "wall";

struct RowSums {
  void add_inputs(const MetricInputs& more);

  double calls = 0;
  // By event, or kWall. One that was not counted in full has no value.
  std::map<std::string, std::optional<double>> values;
  std::optional<MetricInputs> inputs;
  std::shared_ptr<const RunLimit> limit;
};

// One stage, summed over the processes that have it.
struct StageSums {
  using Key = std::pair<std::string, std::string>;  // a name and a type

  double inferences = 0;
  std::map<Key, RowSums> rows;
  RowSums whole;
  std::map<std::string, std::pair<double, RowSums>> phases;  // each with its inferences
  std::vector<MetricInputs> possible_inputs;                 // of each process
  std::set<std::string> estimated;  // the events and metrics that are sampled or scaled
};

struct Run {
  static Result<Run> of(const v1::Report& whole, const Query& query);

  int64_t start_unix_ns = 0;
  std::string cpu;
  std::string mode;
  std::string scope;
  std::string ending;
  std::vector<v1::Event> events;

  uint64_t lost_calls = 0;
  bool has_times = true;
  bool cut_off = false;
  bool has_budget = false;
  bool lacks_stand_in = false;
  StageSums all;
  std::optional<StageSums> staged;  // of --stage, or else the steady inferences
  std::set<std::string> unstaged;   // the processes with calls that it leaves out
};

}  // namespace opstat::client
