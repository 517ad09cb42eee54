#include "client/roofs/team.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <system_error>

#include "os/clock.h"
#include "os/cpus.h"

namespace opstat::client::roofs {

Team::Team(std::span<const Cpu> cpus) : barrier_(std::ssize(cpus) + 1) {
  const auto work = [this](int cpu, size_t thread) {
    os::stay_on(std::array{cpu});
    for (barrier_.arrive_and_wait(); job_; barrier_.arrive_and_wait()) {
      (*job_)(thread);
      barrier_.arrive_and_wait();
    }
  };
  for (const Cpu& cpu : cpus) {
    try {
      threads_.emplace_back(work, cpu.number, threads_.size());
    } catch (const std::system_error&) {
      barrier_.arrive_and_drop();
    }
  }
}

Team::~Team() {
  job_ = nullptr;
  barrier_.arrive_and_wait();
}

void Team::run(const std::function<void(size_t)>& job) {
  job_ = &job;
  barrier_.arrive_and_wait();
  barrier_.arrive_and_wait();
}

Team::Trial Team::time(const Step& step, uint64_t warm_up, uint64_t trial_ns) {
  struct Part {
    uint64_t work = 0;
    uint64_t begin_ns = 0;
    uint64_t end_ns = 0;
    uint64_t cpu_ns = 0;
  };
  std::vector<Part> parts(size());
  std::atomic<size_t> warm = 0;
  run([&](size_t thread) {
    for (uint64_t work = 0; work < warm_up;) work += step(thread);
    // They go on working while they wait, so that all start together and stay warm.
    for (++warm; warm < size();) step(thread);
    Part part{.cpu_ns = os::now_ns(CLOCK_THREAD_CPUTIME_ID)};
    part.end_ns = part.begin_ns = os::now_ns();
    for (; part.end_ns < part.begin_ns + trial_ns; part.end_ns = os::now_ns())
      part.work += step(thread);
    part.cpu_ns = os::now_ns(CLOCK_THREAD_CPUTIME_ID) - part.cpu_ns;
    parts[thread] = part;
  });
  const auto ns = static_cast<double>(std::ranges::max(parts, {}, &Part::end_ns).end_ns -
                                      std::ranges::min(parts, {}, &Part::begin_ns).begin_ns);
  Trial trial;
  for (const Part& part : parts) {
    trial.rate += static_cast<double>(part.work) / ns;
    trial.was_disturbed = trial.was_disturbed || static_cast<double>(part.cpu_ns) < 0.9 * ns;
  }
  return trial;
}

}  // namespace opstat::client::roofs
