// What `opstat explain` says of a process: for each phase its ceiling, and what to try.
#pragma once

#include <memory>

#include "client/model/explain/roof_lookup.h"
#include "client/model/view.h"
#include "os/error.h"

namespace opstat::client {

// One phase, or the stage of a process without phases. Its times are of all its inferences.
struct ExplainedPhase {
  ExplainedPhase(std::shared_ptr<const v1::Process> its_process, v1::Stage stage);

  const v1::Summary& summary() const { return blocks.summary; }
  // Tokens if they are known, and otherwise inferences. 0 if there are none.
  double units() const;
  // Not if its floors are longer than its time.
  bool has_ceiling() const { return work.floor.ns > 0 && work.floor.ns <= kMostOverRoof * wall_ns; }

  std::shared_ptr<const v1::Process> process;  // that has the phase as its stage
  View blocks;
  double wall_ns = 0;     // of the inferences, or without any of the ops
  double limited_ns = 0;  // the part of that in ops with a limit
  WorkSum work;           // of those ops
};

struct Advice {
  struct Gain {
    const ExplainedPhase* phase;
    double ns;  // at most
  };

  double gain_ns() const;

  const char* kind;  // as docs/explain.md lists them
  const char* title;
  std::string evidence;  // from the phase with the most to gain
  std::string remedy;
  std::vector<Gain> gains;
};

// It points into the process and the roofs.
struct Explanation {
  Explanation(const v1::Process& process, const v1::Roofs& roofs, const Query& query);
  Explanation(const Explanation&) = delete;
  Explanation& operator=(const Explanation&) = delete;

  // Of all phases.
  double wall_ns() const;
  // A phase that has only a first inference, beside steady ones. Much of its time may go into
  // loading and setting up, so only its kernels are judged.
  bool is_cold(const ExplainedPhase& phase) const;
  // For a process without advice.
  std::string verdict() const;

  std::vector<ExplainedPhase> phases;  // the longest first
  std::vector<Advice> advice;          // at most five, the most to gain first
  bool is_only_inference = false;
};

// Fails if the report has no times or no roofs.
Result<> check_explainable(const v1::Report& report);

}  // namespace opstat::client
