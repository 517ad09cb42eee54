// The sums of one stretch of time: a process's whole life, or one viewer's interval.
#pragma once

#include <map>

#include "profile/aggregate/tables.h"

namespace opstat::profile {

// The calls of one inference, by the phase whose table gets them.
using PhaseLogs = std::vector<std::pair<LabelId, CallLog>>;

// The calls of one inference, which are kept aside until it ends, so that a mean for an inference
// is over whole ones. Most ops have one call in it, so a log is cheaper than sums until it is long.
struct InferenceCalls {
  // What came while it was in one phase.
  struct Part {
    void add_to(Tables& tables) const;

    LabelId phase = kNoLabel;
    bool has_calls = false;
    CallLog log{};
    std::optional<Tables> earlier{};
    CallLog pieces{};     // at most two for each call that is open at one of the inference's ends
    CallLog to_repeat{};  // all its calls and samples, if it is to stand in for others
  };

  Part& current() { return parts[current_index]; }
  void enter(LabelId phase);
  // For a new inference. It keeps the memory of the first part.
  void restart(LabelId phase);

  // Once it has ended.
  PhaseLogs take_stand_in(const Inference& inference);

  Series series;
  bool is_too_long_to_repeat = false;
  std::vector<Part> parts;
  size_t current_index = 0;
  uint64_t mislabelled_ns = 0;  // the own wall time of calls of another phase than their part's
};

// What the inferences of a stage did in one phase.
struct PhaseSums {
  Tables tables;
  Tables pieces;        // of the calls that are cut; the sums over all calls have those whole
  Histogram wall_ns{};  // one entry an inference
  uint64_t tokens = 0;
  uint64_t unmarked = 0;  // of the inferences
};

struct Stage {
  void add_time(LabelId first_phase, const Histogram& ns);

  std::map<LabelId, PhaseSums> phases;  // the load and the time outside inferences have kNoLabel
  Histogram wall_ns;                    // one entry an inference; for the load, its length
  std::map<LabelId, Histogram> wall_ns_by_first_phase;
  uint64_t unmarked = 0;  // of the inferences
};

struct Window {
  struct Options {
    uint64_t start_ns = 0;
    // An inference's calls and its end may be in different intervals. So an interval has the calls
    // of all inferences in `unstaged`, and those of the ones that end in it in their stages too.
    bool is_interval = false;
    BreakdownMask wanted = kEveryBreakdown;
    const CellBudget* budget = nullptr;
  };

  explicit Window(const Options& its_options)
      : options(its_options), unstaged(options.wanted, options.budget) {}

  PhaseSums& sums_of(Stage& stage, LabelId phase = kNoLabel) const;
  // All that it has, and the calls of the inferences that are `open`, become the load.
  void end_load(uint64_t time, const CallLog& pieces, std::span<const InferenceCalls* const> open);
  void add(const Inference& inference, bool whole, const InferenceCalls& calls);
  // As Tables::add_again, for steady inferences that it has been given without their calls.
  void add_again(const PhaseLogs& calls, uint64_t before, uint64_t times);
  void add(const MarkerError& error);
  // One that has no load.
  void add(Window later);
  // Returns whether there is more to merge.
  bool merge_some();
  size_t cells() const;

  Options options;
  Tables unstaged;  // the calls that no stage has or will get, so that each is summed once
  // One of these without an entry in wall_ns has not happened in this window.
  Stage load;
  Stage first;
  Stage steady;
  // What is in no whole inference. In a program that marks none, that is everything.
  Stage outside;
  uint64_t outside_ns = 0;
  uint64_t lost_calls = 0;
  uint64_t unmatched_markers = 0;
  uint64_t incomplete_calls = 0;
  uint64_t spoiled_inferences = 0;
  uint64_t empty_inferences = 0;  // that are whole, and have no call
  std::map<std::pair<MarkerError::Misuse, OpId>, uint64_t> misuses;
};

}  // namespace opstat::profile
