// Keeps a process's latest calls, for `opstat record --last`.
#pragma once

#include <deque>
#include <set>

#include "os/clock.h"
#include "profile/capture/encoder.h"
#include "profile/capture/lossy_sink.h"

namespace opstat::daemon {

class FlightRecorder;

// The memory that all flight recorders share.
class FlightBudget {
 public:
  explicit FlightBudget(size_t most_bytes) : most_bytes_(most_bytes) {}
  bool is_off() const { return most_bytes_ == 0; }

 private:
  friend FlightRecorder;
  void make_room();

  size_t most_bytes_;
  size_t bytes_ = 0;
  std::set<FlightRecorder*> recorders_;
};

class FlightRecorder {
 public:
  static constexpr uint64_t kKeptNs = 60 * os::kSecond;

  FlightRecorder(FlightBudget& budget, uint64_t start_ns);
  ~FlightRecorder();
  FlightRecorder(const FlightRecorder&) = delete;
  FlightRecorder& operator=(const FlightRecorder&) = delete;

  profile::CallSink& sink() { return lossy_sink_; }
  // The process has ended.
  void finish();

  // The oldest first, and of process 0.
  const std::deque<profile::Block>& blocks();
  // It has dropped what was before this.
  uint64_t since_ns() const { return since_ns_; }

 private:
  friend FlightBudget;
  bool has_room(uint64_t time);
  void add(profile::Block block);
  void drop_oldest();

  FlightBudget& budget_;
  std::deque<profile::Block> blocks_;
  size_t bytes_ = 0;
  uint64_t since_ns_;
  bool finished_ = false;
  uint64_t second_ = 0;
  size_t bytes_in_second_ = 0;
  profile::Encoder encoder_;
  profile::LossySink lossy_sink_;
};

}  // namespace opstat::daemon
