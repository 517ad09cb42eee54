// Programs of the sizes and habits that servers have: many shapes, and threads that come and go.
#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <latch>
#include <semaphore>

#include "scenario.h"

namespace {

using std::chrono::steady_clock;

std::vector<opstat_op> numbered_ops(long count) {
  std::vector<opstat_op> ops;
  for (long index = 0; index < count; ++index)
    ops.push_back(opstat_define(("op" + std::to_string(index)).c_str(), ""));
  return ops;
}

// By shape, and then by op.
std::vector<std::vector<opstat_op>> in_shapes(const std::vector<opstat_op>& ops, long shapes) {
  std::vector<std::vector<opstat_op>> all(static_cast<size_t>(shapes));
  for (size_t shape = 0; shape < all.size(); ++shape) {
    const std::string text = "f32[1," + std::to_string(shape + 1) + ",768]";
    for (const opstat_op op : ops) all[shape].push_back(opstat_shaped(op, text.c_str()));
  }
  return all;
}

void infer(const std::vector<opstat_op>& ops) {
  opstat_iteration_begin();
  for (const opstat_op op : ops) call(op);
  opstat_iteration_end();
}

// Prints the median time of the work, in nanoseconds.
void time_each(long count, const std::function<void()>& work) {
  std::vector<steady_clock::duration> times;
  for (long done = 0; done < count; ++done) {
    const auto start = steady_clock::now();
    work();
    times.push_back(steady_clock::now() - start);
  }
  std::ranges::sort(times);
  say(std::to_string(times[times.size() / 2].count()));
}

void keep_to_cpu(long cpu) {
  cpu_set_t cpus{};
  CPU_SET(static_cast<size_t>(cpu), &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);
}

// OPS SHAPES INFERENCES NS_FOR_A_CALL [SPINNING_WORKERS THEIR_CPU]. It pauses after the first
// inferences of each shape, and at the end.
const Scenario kShapes("shapes", [] {
  const auto all = in_shapes(numbered_ops(argument(0, 1)), argument(1, 1));
  std::vector<std::jthread> workers;
  for (long count = 0; count < argument(4, 0); ++count) {
    workers.emplace_back([](const std::stop_token& stop) {
      keep_to_cpu(argument(5, 0));
      static_cast<void>(!nice(19));
      while (!stop.stop_requested()) {
      }
    });
  }
  const auto run = [&](size_t inferences) {
    for (size_t done = 0; done < inferences; ++done) {
      const auto due =
          steady_clock::now() + std::chrono::nanoseconds(argument(0, 1) * argument(3, 0));
      infer(all[done % all.size()]);
      while (steady_clock::now() < due) {
      }
    }
  };
  run(all.size());
  pause_at("warm");
  run(static_cast<size_t>(argument(2, 1)));
  workers.clear();
  pause_at("done");
});

// THREADS OPS SHAPES: each thread makes ten inferences a second, each in the next shape.
const Scenario kFleet("fleet", [] {
  const auto all = in_shapes(numbered_ops(argument(1, 1)), argument(2, 1));
  std::vector<std::jthread> threads;
  for (long count = 0; count < argument(0, 1); ++count) {
    threads.emplace_back(
        [&, next = static_cast<size_t>(count)](const std::stop_token& stop) mutable {
          for (auto due = steady_clock::now(); !stop.stop_requested(); ++next) {
            infer(all[next % all.size()]);
            std::this_thread::sleep_until(due += std::chrono::milliseconds(100));
          }
        });
  }
  pause_at("started");
});

// Few names, and 32,400 combinations of them in each of two inferences.
const Scenario kManyRows("many-rows", [] {
  const std::vector<opstat_op> ops = numbered_ops(180);
  for (int inference = 0; inference < 2; ++inference) {
    opstat_iteration_begin();
    for (const opstat_op outer : ops) {
      opstat_phase(("tenant" + std::to_string(outer)).c_str());
      for (const opstat_op inner : ops) {
        const opstat_scope scope(outer);
        call(inner);
      }
      usleep(200);
    }
    opstat_iteration_end();
  }
  pause_at("done");
});

// For each line that it reads: what a thread, one that marks, a switch and a child that marks take.
const Scenario kThreadCosts("thread-costs", [] {
  const long count = argument(0, 1000);
  const opstat_op op = opstat_define("op", "");
  call(op);
  for (;;) {
    pause_at("ready");
    time_each(count, [] { std::thread([] {}).join(); });
    time_each(count, [&] { std::thread([&] { call(op); }).join(); });
    std::array<int, 2> there{};
    std::array<int, 2> back{};
    if (pipe(there.data()) != 0 || pipe(back.data()) != 0) return;
    std::thread echo([&] {
      for (char byte = 0; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;) {
      }
    });
    usleep(200'000);  // for the daemon to come to it
    time_each(10 * count, [&] {
      char byte = 0;
      static_cast<void>(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
    });
    close(there[1]);
    echo.join();
    for (const int fd : {there[0], back[0], back[1]}) close(fd);
    time_each(count / 20, [&] {
      if (fork() == 0) {
        call(op);
        _exit(0);
      }
      wait(nullptr);
    });
  }
});

// So many threads start at once, and each makes one call. They stay until it is told to go on.
const Scenario kBurst("burst", [] {
  const long count = argument(0, 400);
  const opstat_op op = opstat_define("burst", "");
  call(opstat_define("first", ""));
  pause_at("attached");
  std::latch started(count);
  std::latch marked(count);
  std::latch done(1);
  std::vector<std::jthread> threads;
  for (long index = 0; index < count; ++index) {
    threads.emplace_back([&] {
      started.arrive_and_wait();
      call(op);
      marked.count_down();
      done.wait();
    });
  }
  marked.wait();
  pause_at("marked");
  done.count_down();
});

// A thread for each of so many requests, with 10 faults in "parse" and 30 in "infer".
const Scenario kRequests("requests", [] {
  const opstat_op parse = opstat_define("parse", "");
  const opstat_op op = opstat_define("infer", "");
  call(opstat_define("first", ""));
  pause_at("attached");
  for (long done = 0; done < argument(0, 1); ++done) {
    std::thread([&] {
      Pages pages(40);
      warm_stack();
      for (const auto& [each, faults] : {std::pair(parse, 10U), {op, 30U}}) {
        const opstat_scope scope(each);
        pages.touch(faults);
      }
    }).join();
  }
  pause_at("served");
});

// A thread is told to give up its pooled ring just as it takes it. The program plays the daemon's
// part in that, since no test could time it.
const Scenario kRetiredAtOnce("retired-at-once", [] {
  const opstat_op op = opstat_define("op", "");
  call(op);
  opstat_ring* spare = nullptr;
  std::thread([&] {
    call(op);
    spare = opstat_this_thread_->ring;
  }).join();
  pause_at("attached");
  std::thread([&] {
    spare->stale = static_cast<uint32_t>(gettid());
    call(op);
  }).join();
  pause_at("survived");
});

// So many threads make calls until it is told to go on. It then prints how many they made.
const Scenario kCallers("callers", [] {
  const opstat_op op = opstat_define("op", "");
  call(op);
  std::atomic<long> calls = 1;
  std::latch marked(argument(0, 1));
  std::vector<std::jthread> threads;
  for (long index = 0; index < argument(0, 1); ++index) {
    threads.emplace_back([&](const std::stop_token& stop) {
      for (bool is_first = true; !stop.stop_requested(); is_first = false, ++calls) {
        call(op);
        if (is_first) marked.count_down();
        usleep(10'000);
      }
    });
  }
  marked.wait();
  pause_at("marking");
  threads.clear();
  say(std::to_string(calls));
});

// CALLS MILLISECONDS: each call starts two threads without markers that have 1,000 faults each,
// and lasts for so long after they have ended.
const Scenario kBriefWorkers("brief-workers", [] {
  const opstat_op op = opstat_define("op", "");
  const auto run_workers = [] {
    std::array<Pages, 2> pages{Pages(1000), Pages(1000)};
    const std::jthread first([&] { pages[0].touch(1000); });
    const std::jthread second([&] { pages[1].touch(1000); });
  };
  warm_stack();
  call(opstat_define("first", ""));
  run_workers();  // which maps their stacks
  for (long done = 0; done < argument(0, 1); ++done) {
    usleep(100'000);
    const opstat_scope scope(op);
    run_workers();
    usleep(static_cast<useconds_t>(1000 * argument(1, 0)));
  }
});

// Each call hands tasks of 5 microseconds to a sleeping worker. Prints the CPU time of all calls.
const Scenario kTinyTasks("tiny-tasks", [] {
  const opstat_op op = opstat_define("op", "");
  Pool pool(1);
  call(opstat_define("first", ""));
  const clock_t before = clock();
  for (int done = 0; done < 10; ++done) {
    const opstat_scope scope(op);
    for (int task = 0; task < 1000; ++task) pool.run([](size_t) { spin_for_cpu_ns(5000); });
  }
  say(std::to_string((clock() - before) * (1'000'000'000 / CLOCKS_PER_SEC)));
});

// THREADS: they have no markers, and each touches 10 pages when it is woken.
const Scenario kSleepers("sleepers", [] {
  const long count = argument(0, 1);
  std::latch asleep(count);
  std::latch woken(1);
  std::latch done(count);
  std::latch may_end(1);
  std::vector<std::jthread> threads;
  for (long index = 0; index < count; ++index) {
    threads.emplace_back([&] {
      pthread_setname_np(pthread_self(), "sleeper");
      Pages pages(10);
      asleep.count_down();
      woken.wait();
      pages.touch(10);
      done.count_down();
      may_end.wait();
    });
  }
  asleep.wait();
  pause_at("asleep");
  woken.count_down();
  done.wait();
  pause_at("done");
  may_end.count_down();
});

// DAEMON: 200,000 calls a second, and 20 children that must each wait for the daemon. For each line
// that it reads, it prints its calls so far and the most that the counting thread ran in one wait.
const Scenario kBystander("bystander", [] {
  const std::string path = "/proc/" + std::to_string(argument(0, 0)) + "/schedstat";
  const auto daemons_ns = [&] {
    long ns = 0;
    std::ifstream(path) >> ns;
    return ns;
  };
  const opstat_op op = opstat_define("steady", "");
  std::array<int, 2> waits{};
  if (pipe(waits.data()) != 0 || fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK) != 0) return;
  long calls = 0;
  long most_ns = 0;
  call(opstat_define("first", ""));
  say("ready");
  for (char line = 0; read(STDIN_FILENO, &line, 1) < 0;) {
    for (int round = 0; round < 10; ++round, calls += 1000) {
      call(op, 1000);
      usleep(5000);
    }
    if (fork() == 0) {
      const long before = daemons_ns();
      call(op);
      const long ns = daemons_ns() - before;
      _exit(write(waits[1], &ns, sizeof ns) < 0);
    }
    long ns = 0;
    if (read(waits[0], &ns, sizeof ns) > 0) most_ns = std::max(most_ns, ns);
    wait(nullptr);
  }
  say(std::to_string(calls) + " " + std::to_string(most_ns));
});

}  // namespace
