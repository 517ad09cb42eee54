// One process's profile: merges its inputs, attributes them, and sums them for each viewer.
#pragma once

#include <map>

#include "profile/attribute/attributor.h"
#include "profile/attribute/timeline.h"
#include "profile/report/describe.h"

namespace opstat::profile {

inline constexpr ViewerId kFlightRecorder = UINT64_MAX;

class Profile final : CallSink {
 public:
  Profile(const EventLayout& layout, bool follow_workers, uint64_t start_ns);

  Names& names() { return names_; }
  Timeline& timeline() { return timeline_; }
  void expect_markers(uint32_t tid) { attributor_.expect_markers(tid); }
  void set_locator(CodeLocator* locator) { attributor_.set_locator(locator); }
  void set_budget(CellBudget budget) { aggregator_.set_budget(std::move(budget)); }
  // From the time that it has caught up to. The `fresh` events are new at their indices.
  void configure(const EventLayout& layout, bool follow_workers, EventMask fresh);
  void add_lost_calls(uint64_t calls) { on_marker_error({MarkerError::Outcome::kLost, calls}); }

  // These two return false if the deadline has stopped them, and are then to be called again.
  //
  // Attributes what is old enough. All that happened before `now` must be in the timeline.
  // If some markers are still to be read, `read_until` says from when.
  bool advance(uint64_t now, uint64_t read_until = UINT64_MAX, os::Deadline deadline = {});
  // Attributes everything up to `now`, for a report.
  bool catch_up(uint64_t now, os::Deadline deadline = {});
  void finish();

  // The counters' own readings, and the part of those from living threads that mark. They are to be
  // taken just before the time that is caught up to. What they saw beyond the inputs is
  // unattributed.
  void set_counters(const Counts& counters, const Counts& of_marking_threads = {}) {
    counters_ = counters;
    of_marking_threads_ = of_marking_threads;
  }
  // A guess of what the counters themselves have missed, while the kernel had throttled them.
  void set_throttled(const Counts& throttled) { throttled_ = throttled; }
  Counts totals() const;
  uint64_t last_input_ns() const { return last_input_ns_; }

  // A measure of its memory.
  size_t rows() const { return aggregator_.whole_life().cells() + names_.units() / 2; }
  size_t events() const { return events_; }

  void add_viewer(ViewerId id, uint64_t start_ns, BreakdownMask wanted = kEveryBreakdown);
  // One that takes the calls themselves, and has no report.
  void add_viewer(ViewerId id, CallSink& sink);
  void remove_viewer(ViewerId id);
  bool is_watched() const { return viewers_.size() > 1 + viewers_.count(kFlightRecorder); }
  // The events whose counting began in the midst of the viewer's interval.
  EventMask begun_late(ViewerId id) const {
    return has_viewer(id) ? viewers_.at(id).begun_late : 0;
  }
  bool has_viewer(ViewerId id) const { return viewers_.contains(id); }
  // For any viewer but kWholeLife, these also start its next interval. The first adds what does not
  // follow from the calls. The second also returns the calls' sums, for describe() on any thread.
  void close(ViewerId id, ReportContext& context, v1::Process& out);
  Snapshot snapshot(ViewerId id, ReportContext& context, v1::Process& out);

 private:
  struct Viewer {
    CallSink* sink = nullptr;  // unless it has reports
    Counts shortfall_reported;
    Counts left_over_reported;
    Counts throttled_reported;
    EventMask begun_late = 0;
  };

  void on_call(const Call& call) override;
  void on_piece(const Call& piece) override;
  void on_plain_calls(const PlainCalls& calls) override;
  void on_remainder(const Remainder& remainder) override;
  void on_sample(const Sample& sample) override;
  void on_inference_begin(const Inference& inference) override;
  void on_phase(InferenceId inference, LabelId phase) override;
  void on_inference_end(const Inference& inference, bool whole) override;
  void on_marker_error(const MarkerError& error) override;

  bool release(uint64_t until, os::Deadline deadline);
  // Without `pending`, it leaves out what the threads' next markers will bring in.
  Counts shortfall(bool pending) const;
  Counts left_over() const { return attributor_.sampling().left_over + shortfall(false); }

  size_t events_;
  Names names_;
  Aggregator aggregator_;
  Timeline timeline_;
  Attributor attributor_;
  Counts counters_;
  Counts of_marking_threads_;
  Counts throttled_;
  uint64_t last_input_ns_;
  uint64_t hurried_until_ns_ = 0;
  std::map<ViewerId, Viewer> viewers_;
  std::vector<CallSink*> sinks_{&aggregator_};
};

}  // namespace opstat::profile
