// Whether a row's kernel or bound differs between the two sides of a comparison. Both are judged
// from samples and times, so a change is named only where chance and thresholds cannot have made
// it. docs/comparing.md has the rules.
#pragma once

#include <memory>

#include "client/model/report_row.h"

namespace opstat::client {

// What one run says of a row's kernel and bound.
struct RunLimit {
  // Null if it says nothing of either.
  static std::shared_ptr<const RunLimit> of(const ReportRow& row);

  std::map<std::string, uint64_t> kernels_ns;  // the CPU time that each one's samples stand for
  uint64_t unread_ns = 0;
  uint64_t sampled_ns = 0;

  std::string bound;  // empty if it has none, or is too small to tell
  Floor floor;
  double calls = 0;
  double flops = 0;
  double bytes = 0;
  double running_ns = 0;  // its wall time, without the next
  double cpu_wait_ns = 0;
};

struct LimitChange {
  using Runs = std::vector<const RunLimit*>;  // null for a run that says nothing
  using OldAndNew = std::array<std::string, 2>;

  // `chance` is that of a false change in time, as for a verdict.
  static LimitChange between(const std::array<Runs, 2>& sides, double chance);

  std::optional<OldAndNew> kernel;
  std::optional<OldAndNew> bound;
};

}  // namespace opstat::client
