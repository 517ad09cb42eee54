// Threads, each on a CPU of its own, that run one short trial after another.
#pragma once

#include <barrier>
#include <functional>
#include <thread>

#include "client/roofs/topology.h"

namespace opstat::client::roofs {

class Team {
 public:
  struct Trial {
    double rate = 0;             // of all threads together, for each nanosecond
    bool was_disturbed = false;  // a thread was off its CPU for a tenth of the time
  };
  // It does some microseconds of work for a thread, and returns how much.
  using Step = std::function<uint64_t(size_t thread)>;

  // Short, so that most trials are over before the scheduler or a neighbour disturbs them.
  static constexpr uint64_t kTrialNs = 2'000'000;

  // It has fewer threads than CPUs if Linux refuses it some.
  explicit Team(std::span<const Cpu> cpus);
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  size_t size() const { return threads_.size(); }
  void run(const std::function<void(size_t thread)>& job);
  // Each thread warms up with steps until they have done `warm_up`, and then all are timed.
  Trial time(const Step& step, uint64_t warm_up, uint64_t trial_ns = kTrialNs);

 private:
  std::barrier<> barrier_;
  const std::function<void(size_t)>* job_ = nullptr;
  std::vector<std::jthread> threads_;
};

}  // namespace opstat::client::roofs
