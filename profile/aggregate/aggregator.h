// Sums the stream of calls in bounded memory: over the whole life, and for each viewer's interval.
//
// Viewers that want the same breakdowns share the sums since any of them last took its own. So a
// call costs the same for thirty viewers as for one.
#pragma once

#include "profile/aggregate/stand_ins.h"

namespace opstat::profile {

// A viewer of intervals. kWholeLife is the totals since counting began.
using ViewerId = uint64_t;
inline constexpr ViewerId kWholeLife = 0;

// All that a report is made from. Any thread may use it while the aggregator goes on.
struct Snapshot {
  Window window;
  std::vector<InferenceCalls> open;  // the inferences under way, whose calls no table has yet
  SharedVector<OpShapes::Entry> shapes;
  NameList names;
  // Since the last inference ended, unless one is open: the wall time, and what went to no op.
  uint64_t after_inferences_ns = 0;
  Counts after_inferences{};
  uint64_t without_stand_in = 0;  // inferences whose ops are not known at all
};

class Aggregator final : public CallSink {
 public:
  Aggregator(size_t events, const Names& names, uint64_t start_ns);
  Aggregator(const Aggregator&) = delete;
  Aggregator& operator=(const Aggregator&) = delete;

  void on_call(const Call& call) override;
  void on_piece(const Call& piece) override;
  void on_plain_calls(const PlainCalls& calls) override;
  void on_remainder(const Remainder& remainder) override;
  void on_sample(const Sample& sample) override;
  void on_inference_begin(const Inference& inference) override;
  void on_phase(InferenceId inference, LabelId phase) override;
  void on_inference_end(const Inference& inference, bool whole) override;
  void on_marker_error(const MarkerError& error) override;

  // For the calls from now on.
  void set_events(size_t events) { events_ = events; }
  void set_budget(CellBudget budget) { budget_ = std::move(budget); }

  void add_viewer(ViewerId id, uint64_t start_ns, BreakdownMask wanted);
  void remove_viewer(ViewerId id);
  // For any viewer but kWholeLife, it also starts the next interval. An inference under way goes to
  // the interval in which it ends.
  Snapshot take(ViewerId id, uint64_t now_ns);

  // Does a little of the merging that large tables have left. Returns whether there is more.
  bool merge_some();
  // Nothing more will come.
  void finish();
  const Window& whole_life() const { return life_; }

 private:
  struct Viewer {
    Window earlier;
    InferenceId first_inference = 0;  // those before it were under way when the viewer came
  };
  struct Audience {
    void hand_out();
    // Those of the viewers that saw the inference begin.
    void for_windows_of(InferenceId inference, const std::function<void(Window&)>& visit);

    Window latest;
    std::map<ViewerId, Viewer> viewers;
  };

  // `write` adds something of that inference to a log. Returns the inference, if it is open.
  InferenceCalls* add(InferenceId inference, const auto& write);
  // The same for a call or a sample, which a stand-in repeats.
  InferenceCalls* add_repeatable(InferenceId inference, const auto& write);
  bool is_unmarked(InferenceId inference) const;
  // The same for what no stage gets.
  void add_unstaged(const auto& write);
  // `write` adds to the log, and for the intervals to `latest_` too.
  void write_to(CallLog& log, const auto& write);
  void flush();
  void end_in_series(const Inference& inference);
  void add_stand_in(const PhaseLogs& calls, uint64_t before, uint64_t times, bool is_late);
  void add_time_outside(uint64_t until_ns);

  size_t events_;
  const Names& names_;
  CellBudget budget_;
  OpShapes shapes_{names_};
  Window life_;
  std::map<BreakdownMask, Audience> audiences_;
  // What has yet to be summed: for the whole life, for the intervals, and for both.
  CallLog unstaged_;
  CallLog latest_;
  CallLog outside_;
  CallLog item_;
  CallLog load_pieces_;  // they come just before the inference that ends the load
  std::map<InferenceId, InferenceCalls> open_;
  InferenceId last_begun_ = 0;
  uint64_t last_end_ns_;
  uint64_t outside_since_ns_;  // the windows have the time outside inferences until then
  Counts after_inferences_;
  StandIns stand_ins_{&budget_, std::bind_front(&Aggregator::add_stand_in, this)};
  // A viewer gets no stand-in for an inference that was under way when it came.
  InferenceId first_seen_by_all_ = 0;
  InferenceId owed_for_ = UINT64_MAX;
  InferenceCalls spare_;  // empty, with the memory of one that has ended
};

}  // namespace opstat::profile
