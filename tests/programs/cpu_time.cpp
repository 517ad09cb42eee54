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

long cpu_ns_by(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

// Ops that say how much CPU time they took by their threads' clocks, which need no perf_event_open.
// The pool spins between its jobs, so it is running at each marker. With 1, it marks its parts.
// With 2, it does not, but another thread has markers too.
const Scenario kClocks("clocks", [] {
  constexpr long kMillisecond = 1'000'000;
  const long kind = argument(0, 0);
  std::atomic<long> job_ns = 0;
  std::atomic<opstat_call> helped = 0;
  call(opstat_define("attach", ""));
  std::thread worker([&] {
    for (long ns = 0; ns >= 0; ns = job_ns) {
      if (ns == 0) continue;
      opstat_help_begin(helped);
      spin_for_cpu_ns(ns);
      opstat_help_end(helped);
      if (helped) opstat_idle_begin();
      job_ns = 0;
    }
  });
  Pool other(1);
  if (kind == 2) other.run([](size_t) { call(opstat_define("elsewhere", "")); });
  clockid_t its_clock = 0;
  pthread_getcpuclockid(worker.native_handle(), &its_clock);
  const auto share = [&](long ns) {
    if (kind == 1) helped = opstat_current();
    job_ns = ns;
    spin_for_cpu_ns(ns);
    while (job_ns) std::this_thread::yield();
  };
  // The worker spins on while this thread loses its CPU between a marker and a clock's reading. So
  // the truth lies between the readings inside the markers and those around them.
  struct Taken {
    long inside = 0;
    long around = 0;
  };
  const auto both = [&] { return cpu_ns_by(its_clock) + cpu_ns_by(CLOCK_THREAD_CPUTIME_ID); };
  const auto measure = [&](const char* name, Taken& ns, const std::function<void()>& work) {
    const opstat_op op = opstat_define(name, "");
    ns.around -= both();
    opstat_begin(op);
    ns.inside -= both();
    work();
    ns.inside += both();
    opstat_end(op);
    ns.around += both();
  };
  std::array<Taken, 4> ns{};
  measure("warm-up", ns[0], [&] { share(kMillisecond); });
  pause_at("warm");
  for (int i = 0; i < 40; ++i) {
    measure("short", ns[1], [&] { share(kMillisecond / 2); });
    measure("long", ns[2], [&] { share(3 * kMillisecond); });
    measure("serial", ns[3], [&] { spin_for_cpu_ns(2 * kMillisecond); });
  }
  measure("last", ns[0], [&] { share(1); });
  job_ns = -1;
  worker.join();
  for (const Taken& each : {ns[1], ns[2], ns[3]})
    say("took " + std::to_string(each.inside) + " " + std::to_string(each.around));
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
