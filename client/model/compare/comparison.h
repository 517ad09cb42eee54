// A Comparison sets some old runs against some new runs, row by row and metric by metric. Each run
// gives one value for a row, and the spread of those values says how much of a change may be noise.
// docs/comparing.md has the method.
#pragma once

#include "client/model/compare/run.h"
#include "client/model/compare/statistics.h"

namespace opstat::client {

// Wall time, an event, or an entry of the table of metrics.
struct ComparedMetric {
  // "faster", "more", "higher", "within-noise", or "unknown" with one run a side.
  std::string verdict(const Change& change) const;
  bool is_better(const Change& change) const;

  std::string name;
  v1::Event event;  // empty unless it is an event
  bool is_time = false;
  bool estimated = false;
  const Metric* derived = nullptr;
};

struct ComparedRow {
  bool is_added() const { return calls[0] == 0 && calls[1] > 0; }
  bool is_removed() const { return calls[1] == 0 && calls[0] > 0; }

  std::string name;
  std::string type;
  std::array<double, 2> calls{};  // in an inference, or else in a run: the old and the new
  double weight = 1;              // how many of its values make its part of the whole
  std::vector<std::optional<Change>> changes;  // by metric; nothing where there is no value
  // The metrics that the row has no figure for in any run, as an op without stated work has no
  // rate.
  std::set<size_t> inapplicable{};
  LimitChange limit{};
};

struct Comparison {
  using Sides = std::array<std::vector<Run>, 2>;  // the old runs, and the new
  struct Options {
    bool per_inference = false;
    bool whole_of_rows = false;  // whether a filter has left some ops out of the whole
    bool of_types = false;
  };

  static Result<Comparison> of(Sides sides, const Options& options);

  // By any name that -e takes, or "time" or "cpu". The error says why it cannot be compared.
  Result<size_t> find_metric(const std::string& name) const;
  // How far the whole moves for each unit by which the row does.
  double weight_of(const ComparedRow& row, size_t metric) const;
  // The largest changes to the whole first, and those beyond noise before the others.
  void rank_by(size_t metric);
  bool knows_noise() const { return runs[0] > 1 && runs[1] > 1; }
  const ComparedRow& sum_of_ops() const { return all_ops ? *all_ops : whole; }

  std::array<size_t, 2> runs{};
  bool paired = false;
  bool per_inference = false;
  bool has_inferences = false;
  std::string mode;
  std::vector<ComparedMetric> metrics;
  std::map<std::string, std::string> missing;  // the other events, each with the reason
  size_t lead = 0;                             // the metric that it is ranked by
  std::vector<ComparedRow> rows;
  // Without inferences, where the whole is a run, whose length may differ.
  std::optional<ComparedRow> all_ops;
  ComparedRow whole;
  std::vector<ComparedRow> phases;  // one inference of each, if there are several
  std::string whole_is;
  // Differences between the runs that may be the cause of those between their counts.
  std::vector<std::string> mismatches;
  std::vector<std::string> warnings;
};

}  // namespace opstat::client
