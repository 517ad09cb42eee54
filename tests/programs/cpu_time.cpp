// Ops that say how much CPU time they took, by their threads' own task-clock counters.
#include <fcntl.h>
#include <linux/perf_event.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "scenario.h"

namespace {

int open_task_clock() {
  perf_event_attr attr{};
  attr.size = sizeof attr;
  attr.type = PERF_TYPE_SOFTWARE;
  attr.config = PERF_COUNT_SW_TASK_CLOCK;
  attr.exclude_kernel = 1;
  return static_cast<int>(syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0));
}

long read_clock(int fd) {
  long ns = 0;
  if (read(fd, &ns, sizeof ns) != sizeof ns) std::abort();
  return ns;
}

const Scenario kCpuTime("cpu-time", [] {
  const int own = open_task_clock();
  std::array<int, 2> workers{};
  Pool pool(workers.size());
  pool.run([&](size_t number) { workers[number] = open_task_clock(); });
  call(opstat_define("attach", ""));

  const auto measure = [&](const char* name, int calls, const std::function<void()>& work) {
    const opstat_op op = opstat_define(name, "");
    long ns = 0;
    for (int i = 0; i < calls; ++i) {
      std::this_thread::sleep_for(std::chrono::microseconds(500));  // lets the pool fall asleep
      ns -= read_clock(workers[0]) + read_clock(workers[1]);
      ns -= read_clock(own);
      opstat_begin(op);
      work();
      opstat_end(op);
      ns += read_clock(own);
      ns += read_clock(workers[0]) + read_clock(workers[1]);
    }
    say(std::string(name) + " " + std::to_string(ns));
  };
  measure("millisecond", 200, [] { spin_for_cpu_ns(1'000'000); });
  measure("sleeping", 20, [] {
    spin_for_cpu_ns(5'000'000);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  });
  const int zero = open("/dev/zero", O_RDONLY);
  std::vector<char> buffer(size_t{8} << 20, 1);
  measure("system-calls", 20, [&] {
    for (int i = 0; i < 10; ++i) {
      if (read(zero, buffer.data(), buffer.size()) < 0) std::abort();
    }
  });
  measure("pool", 20, [&] { pool.run([](size_t) { spin_for_cpu_ns(5'000'000); }); });
});

// Half a second of faults and work on several threads, to compare with perf stat.
const Scenario kMixed("mixed", [] {
  Pool pool(3);
  for (int i = 0; i < 25; ++i) {
    OPSTAT_SCOPE("mixed");
    pool.run([](size_t) {
      Pages(1000).touch(1000);
      spin_for_cpu_ns(5'000'000);
    });
  }
});

}  // namespace
