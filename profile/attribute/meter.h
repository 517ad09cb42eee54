// Turns one thread's readings into what it counted between two markers, less the markers' own part.
#pragma once

#include <vector>

#include "profile/call.h"

namespace opstat::profile {

class Meter {
 public:
  struct Interval {
    Counts counts;
    Counts overhead;
    Coverage coverage;
    EventMask partial = 0;
  };

  // Of the CPU time since the marker before, what is opstat's own.
  uint64_t overhead_ns(const Input& marker) const {
    return is_own_work(marker) ? UINT64_MAX : cost_ns_;
  }

  bool in_trials() const { return in_trials_; }
  void forget_readings() {
    last_ = Meter().last_;
    unknown_ = 0;
  }
  const Counts& last_values() const { return last_.values; }

  // For markers that PlainCallReader takes. pack_last() returns the time of the last reading.
  bool has_read_all(EventMask events) const {
    return last_.events == events && !unknown_ && last_time_;
  }
  uint64_t cost(size_t event) const { return cost_[event]; }
  uint64_t pack_last(std::vector<uint64_t>& words) const {
    PackedReading::append(last_, words);
    return last_time_;
  }
  void skip_to(uint64_t time, PackedReading reading) {
    last_time_ = time;
    reading.unpack(last_);
  }

  // Each other marker goes to one of these two.
  Interval read(const EventLayout& layout, const Input& marker, const Reading* reading);
  void note_marker(const Input& marker, const Counts* counted);

 private:
  bool is_own_work(const Input& marker) const {
    return marker.after_own_work || marker.kind == InputKind::kTrial || in_trials_;
  }
  void cover(const EventLayout& layout, const Input& marker, const Reading& reading,
             Interval& interval) const;

  // An event keeps its last values while another has its turn.
  Reading last_{~EventMask{0}, false, {}, {}, {}};
  EventMask unknown_ = 0;  // the events whose last value was missed
  uint64_t last_time_ = 0;

  // What the instructions between one marker's reading and the next one's count by themselves.
  Counts cost_;
  uint64_t cost_ns_ = 0;
  bool in_trials_ = false;
  std::vector<std::pair<uint64_t, Counts>> trials_;
};

}  // namespace opstat::profile
