// Servers whose work is not where a simple report would look for it.
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

namespace {

template <typename Work>
void in_op(Work work) {
  opstat_iteration_begin();
  {
    OPSTAT_SCOPE("op");
    work();
  }
  opstat_iteration_end();
}

// Each call starts two threads without markers, which work for 2 ms each, and joins them.
const Scenario kFreshWorkers("fresh-workers", [] {
  for (int inference = 0; inference < 50; ++inference) {
    in_op([] {
      std::barrier both(2);
      const auto work = [&] {
        spin_for_cpu_ns(100'000);
        both.arrive_and_wait();
        spin_for_cpu_ns(1'900'000);
      };
      const std::jthread first(work);
      const std::jthread second(work);
    });
  }
});

// unrelated-thread WAY: that thread faults all the time, in ops and between them. From way 1 on the
// op has a marked pool, and in way 2 each call is an exception.
const Scenario kUnrelatedThread("unrelated-thread", [] {
  if (argument(0, 0)) opstat_set_marked_pool(opstat_define("op", ""));
  const std::jthread other([](const std::stop_token& stop) {
    while (!stop.stop_requested()) Pages(16).touch(16);
  });
  for (int inference = 0; inference < 40; ++inference) {
    in_op([] {
      if (argument(0, 0) == 2) opstat_expect_unmarked_workers();
      usleep(5000);
    });
    usleep(5000);
  }
});

[[gnu::noinline]] void unmarked_runtime() {
  for (volatile int step = 0; step < 100'000;) step = step + 1;
}

// mostly-unmarked MS: each inference has a short op that faults, and then works so long in no op.
const Scenario kMostlyUnmarked("mostly-unmarked", [] {
  for (int inference = 0; inference < 10; ++inference) {
    opstat_iteration_begin();
    {
      OPSTAT_SCOPE("reorder");
      Pages(50).touch(50);
    }
    for (const clock_t end = clock() + argument(0, 0) * CLOCKS_PER_SEC / 1000; clock() < end;)
      unmarked_runtime();
    opstat_iteration_end();
  }
});

// A master with no ops of its own. Its worker n, from 1 to 3, has 11 inferences of 100 * n faults.
const Scenario kPreFork("pre-fork", [] {
  for (size_t worker = 1; worker <= 3; ++worker) {
    if (fork() != 0) continue;
    warm_stack();
    Pages pages(1100 * worker);
    for (int inference = 0; inference < 11; ++inference) in_op([&] { pages.touch(100 * worker); });
    pause_at("served " + std::to_string(getpid()));
    _exit(0);
  }
  while (wait(nullptr) > 0) {
  }
});

}  // namespace
