// Ops that say how much CPU time they took, by their threads' own task-clock counters, and how
// often those threads left a CPU.
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "scenario.h"
#include "task_clock.h"

namespace {

long switches_so_far() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_nvcsw + usage.ru_nivcsw;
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
    long switches = 0;
    for (int i = 0; i < calls; ++i) {
      std::this_thread::sleep_for(std::chrono::microseconds(500));  // lets the pool fall asleep
      switches -= switches_so_far();
      ns -= read_task_clock(workers[0]) + read_task_clock(workers[1]);
      ns -= read_task_clock(own);
      opstat_begin(op);
      work();
      opstat_end(op);
      ns += read_task_clock(own);
      ns += read_task_clock(workers[0]) + read_task_clock(workers[1]);
      switches += switches_so_far();
    }
    say(std::string(name) + " " + std::to_string(ns) + " " + std::to_string(switches));
  };
  measure("switching", 40, [] { std::this_thread::sleep_for(std::chrono::milliseconds(5)); });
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
