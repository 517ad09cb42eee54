// Ops that are far shorter than the time between two samples, and programs that go on for a while.
#include <linux/futex.h>

#include <chrono>
#include <condition_variable>
#include <iostream>
#include <random>

#include "instructions.h"
#include "scenario.h"

namespace {

using Clock = std::chrono::steady_clock;

// Two threads that get their jobs in a few dozen instructions, so that the jobs' own are the truth.
class LeanPool {
 public:
  LeanPool() {
    for (size_t worker = 0; worker < threads_.size(); ++worker)
      threads_[worker] = std::jthread([this, worker] { work(worker); });
  }
  ~LeanPool() { start(nullptr); }
  LeanPool(const LeanPool&) = delete;
  LeanPool& operator=(const LeanPool&) = delete;

  void run(const std::function<void(size_t)>& job) {
    busy_ = 2;
    start(&job);
    while (const int busy = busy_) futex(busy_, FUTEX_WAIT_PRIVATE, busy);
  }

 private:
  static void futex(std::atomic<int>& word, int operation, int value) {
    opstat_syscall_(SYS_futex, reinterpret_cast<long>(&word), operation, value, 0, 0);
  }

  void start(const std::function<void(size_t)>* job) {
    job_ = job;
    ++started_;
    futex(started_, FUTEX_WAKE_PRIVATE, 2);
  }

  void work(size_t worker) {
    for (int done = 0;; ++done) {
      while (started_ == done) futex(started_, FUTEX_WAIT_PRIVATE, done);
      if (!job_) return;
      (*job_)(worker);
      if (--busy_ == 0) futex(busy_, FUTEX_WAKE_PRIVATE, 1);
    }
  }

  const std::function<void(size_t)>* job_ = nullptr;
  std::atomic<int> started_ = 0;
  std::atomic<int> busy_ = 0;
  std::array<std::jthread, 2> threads_;
};

// Two ops take turns on a pool without markers, so many times. Each job gets a number from 0.8 to
// 1.2 that follows from the seed, or 1 for seed 0.
void take_turns(const std::function<void(size_t, double)>& first,
                const std::function<void(size_t, double)>& second) {
  const long seed = argument(0, 1);
  std::mt19937 random(static_cast<unsigned>(seed));
  std::uniform_real_distribution<double> sizes(0.8, 1.2);
  LeanPool pool;
  call(opstat_define("attach", ""));
  std::this_thread::sleep_for(std::chrono::milliseconds(20));  // for the threads' counters
  double size = 1;
  const std::array<std::function<void(size_t)>, 2> jobs{
      [&](size_t worker) { first(worker, size); }, [&](size_t worker) { second(worker, size); }};
  const std::array ops{opstat_define("first", ""), opstat_define("second", "")};
  for (long turn = 0; turn < 2 * argument(1, 1000); ++turn) {
    if (seed) size = sizes(random);
    const opstat_scope scope(ops[static_cast<size_t>(turn % 2)]);
    pool.run(jobs[static_cast<size_t>(turn % 2)]);
  }
}

Clock::time_point in_50_us(double size) {
  return Clock::now() + std::chrono::nanoseconds(static_cast<long>(size * 50'000));
}

// A page that faults each time.
class Trapdoor {
 public:
  void fault() {
    *static_cast<volatile char*>(page_) = 1;
    madvise(page_, 1, MADV_DONTNEED);
    ++faults;
  }

  alignas(64) long faults = 0;

 private:
  void* page_ = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
};

// turns-faulting SEED TURNS: for 50 us the first faults and the second does not. Prints the truth.
const Scenario kTurnsFaulting("turns-faulting", [] {
  std::array<Trapdoor, 2> doors;
  take_turns(
      [&](size_t worker, double size) {
        for (const auto end = in_50_us(size); Clock::now() < end;) doors[worker].fault();
      },
      [](size_t, double size) {
        for (const auto end = in_50_us(size); Clock::now() < end;) {
        }
      });
  say(std::to_string(doors[0].faults + doors[1].faults) + " 0");
});

// Each turn has 16 faults on each thread, so any period of 16 times something would miss one op.
const Scenario kTurnsInStep("turns-in-step", [] {
  std::array<Trapdoor, 2> doors;
  const auto fault = [&](int times) {
    return [&doors, times](size_t worker, double) {
      for (int i = 0; i < times; ++i) doors[worker].fault();
    };
  };
  take_turns(fault(12), fault(4));
  const long all = doors[0].faults + doors[1].faults;
  say(std::to_string(all / 4 * 3) + " " + std::to_string(all / 4));
});

// turns-running SEED TURNS FIRST SECOND: about so many instructions in each; for 0 it sleeps.
const Scenario kTurnsRunning("turns-running", [] {
  std::array<std::atomic<long>, 2> truths{};
  const auto job = [&](size_t op) {
    return [&truth = truths[op], mean = static_cast<double>(argument(2 + op, 0))](size_t,
                                                                                  double size) {
      const long instructions = static_cast<long>(mean * size) / 2 * 2;
      static constexpr opstat_timespec_ kSleep{0, 50'000};
      if (instructions == 0) {
        opstat_syscall_(SYS_nanosleep, reinterpret_cast<long>(&kSleep), 0, 0, 0, 0);
        return;
      }
      run_instructions(instructions);
      truth += instructions;
    };
  };
  take_turns(job(0), job(1));
  say(std::to_string(truths[0]) + " " + std::to_string(truths[1]));
});

// For each number that it reads, so many inferences of 100 faults, all inside one long call.
const Scenario kServer("server", [] {
  const opstat_op request = opstat_define("request", "");
  const opstat_scope all(opstat_define("serving", ""));
  say("ready");
  for (long count = 0; std::cin >> count; say("served")) {
    for (; count > 0; --count) {
      Pages pages(100);
      opstat_iteration_begin();
      opstat_begin(request);
      pages.touch(100);
      opstat_end(request);
      opstat_iteration_end();
    }
  }
});

// Two threads whose inferences of 100 faults each overlap, 41 times.
const Scenario kOverlapping("overlapping", [] {
  std::barrier both(2);
  const auto serve = [&] {
    warm_stack();
    for (int i = 0; i < 41; ++i) {
      Pages pages(100);
      opstat_iteration_begin();
      {
        OPSTAT_SCOPE("request");
        both.arrive_and_wait();
        pages.touch(100);
        both.arrive_and_wait();
      }
      opstat_iteration_end();
    }
  };
  const std::jthread other(serve);
  serve();
});

// The first worker has four times the work of the second, and the caller none.
const Scenario kLopsided("lopsided", [] {
  Pool pool(2);
  pool.run([](size_t worker) {
    if (worker == 0) say(std::to_string(opstat_syscall_(SYS_gettid, 0, 0, 0, 0, 0)));
  });
  for (int i = 0; i < 10; ++i) {
    OPSTAT_SCOPE("lopsided");
    pool.run([](size_t worker) { spin_for_cpu_ns(worker == 0 ? 20'000'000 : 5'000'000); });
  }
});

// marking CALLS [OPS [CALLS IN A MILLISECOND]]: nothing but markers. It says how many calls it has
// dropped after a tenth of them and at the end, and then the size of its ring.
const Scenario kMarking("marking", [] {
  constexpr long kRound = 1000;
  std::vector<opstat_op> ops;
  for (long i = 0; i < std::max(argument(1, 1), kRound); ++i)
    ops.push_back(opstat_define(("op" + std::to_string(i % argument(1, 1))).c_str(), ""));
  const long pace = argument(2, 0);
  const std::chrono::nanoseconds round(pace ? kRound * 1'000'000 / pace : 0);
  const long rounds = argument(0, 0) / kRound;
  auto due = Clock::now();
  for (long done = 0; done < rounds; ++done) {
    const opstat_op* next = &ops[static_cast<size_t>(done) % (ops.size() / kRound) * kRound];
    for (long i = 0; i < kRound; ++i) {
      opstat_begin(next[i]);
      opstat_end(next[i]);
    }
    if (const opstat_thread_* own = opstat_this_thread_; done == rounds / 10 && own->ring)
      say(std::to_string(own->ring->lost_calls));
    due = std::max(due + round,
                   Clock::now() - std::chrono::milliseconds(1));  // it never races to catch up
    while (Clock::now() < due) {
    }
  }
  if (const opstat_thread_* own = opstat_this_thread_; own->ring)
    say(std::to_string(own->ring->lost_calls) + " " + std::to_string(own->mask + 1));
});

// So many ops with one call each, again for each line that it reads.
const Scenario kNewNames("new-names", [] {
  for (long name = 1;; ++name) {
    call(opstat_define(("op" + std::to_string(name)).c_str(), ""));
    if (name % argument(0, 1) == 0) pause_at("named");
  }
});

// crowd THREADS OPS: each thread calls each op ten times a second, until its input ends.
const Scenario kCrowd("crowd", [] {
  std::vector<opstat_op> ops;
  for (long i = 0; i < argument(1, 1); ++i)
    ops.push_back(
        opstat_define((std::to_string(getpid()) + "/" + std::to_string(i)).c_str(), "op"));
  std::vector<std::jthread> threads;
  for (long i = 0; i < argument(0, 1); ++i) {
    threads.emplace_back([&](const std::stop_token& stop) {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any never;
      for (bool stopped = false; !stopped;
           stopped = never.wait_for(lock, stop, std::chrono::milliseconds(100),
                                    [&] { return stop.stop_requested(); })) {
        opstat_iteration_begin();
        for (const opstat_op op : ops) call(op);
        opstat_iteration_end();
      }
    });
  }
  pause_at("started");
});

}  // namespace
