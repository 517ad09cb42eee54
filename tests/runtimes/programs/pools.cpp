// pools openmp|tbb|pthreadpool|eigen: two ops on a stock pool of two threads, which knows nothing
// of opstat. In one, a thread has next to nothing to do. Prints the nanoseconds of work in each.
#include <opstat/opstat.h>
#include <pthreadpool.h>
#include <sched.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <iostream>
#include <map>
#include <unsupported/Eigen/CXX11/ThreadPool>

namespace {

using Clock = std::chrono::steady_clock;

std::array<std::chrono::microseconds, 2> lengths;
std::atomic<long> work_ns;

// On a busy machine the threads might else share a CPU, and wait by being preempted.
bool take_own_cpu() {
  static const std::vector<size_t> cpus = [] {
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    std::vector<size_t> found;
    for (size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &allowed)) found.push_back(cpu);
    }
    return found;
  }();
  cpu_set_t own{};
  CPU_SET(gettid() == getpid() ? cpus.front() : cpus.back(), &own);
  return sched_setaffinity(0, sizeof own, &own) == 0;
}

long cpu_ns() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

void work(size_t part) {
  [[maybe_unused]] thread_local const bool pinned = take_own_cpu();
  const long before = cpu_ns();
  const auto start = Clock::now();
  while (Clock::now() < start + lengths[part]) {
    for (int i = 0; i < 1000; ++i) __asm__ volatile("");
  }
  work_ns += cpu_ns() - before;
}

void on_openmp() {
#pragma omp parallel for num_threads(2)
  for (size_t part = 0; part < 2; ++part) work(part);
}

void on_tbb() {
  static tbb::task_arena arena(2);
  arena.execute([] { tbb::parallel_for(size_t{0}, size_t{2}, work, tbb::static_partitioner()); });
}

void on_pthreadpool() {
  static pthreadpool* pool = pthreadpool_create(2);
  pthreadpool_parallelize_1d(
      pool, [](void*, size_t part) { work(part); }, nullptr, 2, 0);
}

void on_eigen() {
  static Eigen::ThreadPool pool(2);  // one alone would not look for work to steal
  Eigen::Barrier done(1);
  pool.Schedule([&] {
    work(1);
    done.Notify();
  });
  work(0);
  done.Wait();
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::map<std::string, void (*)()> pools{
      {"openmp", on_openmp}, {"tbb", on_tbb}, {"pthreadpool", on_pthreadpool}, {"eigen", on_eigen}};
  for (const auto& [name, second] : {std::pair("even", 100), std::pair("lopsided", 1)}) {
    lengths = {std::chrono::microseconds(100), std::chrono::microseconds(second)};
    for (int i = 0; i < 8000; ++i) {
      const opstat_scope scope(opstat_define(name, ""));
      pools.at(argv[1])();
    }
    std::cout << work_ns.exchange(0) << '\n';
  }
}
