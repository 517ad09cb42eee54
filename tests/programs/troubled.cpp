// Programs with one planted trouble each. With a first argument of 0, they are without it.
#include <unistd.h>

#include "scenario.h"

namespace {

constexpr long kMillisecond = 1'000'000;

bool is_troubled() { return argument(0, 1) != 0; }

void in_iterations(long count, const std::function<void(long)>& body) {
  warm_stack();
  for (long iteration = 0; iteration < count; ++iteration) {
    opstat_iteration_begin();
    body(iteration);
    opstat_iteration_end();
  }
}

// Of 200 steady inferences, 4 are slow in each op, each for its own reason. The op "first" is slow
// only in the first.
const Scenario kSlowAtTimes("slow-at-times", [] {
  Pool pool(2);
  in_iterations(201, [&](long iteration) {
    const auto op = [&](const char* name, bool slow, const std::function<void()>& trouble) {
      const opstat_scope outer(opstat_define((std::string("around-") + name).c_str(), ""));
      const opstat_scope scope(opstat_define(name, ""));
      spin_for_cpu_ns(kMillisecond / 10);
      if (slow) trouble();
    };
    op("first", iteration == 0, [] { usleep(200'000); });
    op("faults", iteration % 50 == 1, [] { Pages(20'000).touch(20'000); });
    op("sleep", iteration % 50 == 2, [] { usleep(30'000); });
    op("work", iteration % 50 == 3, [] { spin_for_cpu_ns(30 * kMillisecond); });
    op("pool-work", iteration % 50 == 4,
       [&] { pool.run([](size_t thread) { spin_for_cpu_ns(thread ? 30 * kMillisecond : 0); }); });
  });
  if (argument(0, 0)) pause_at("done");
});

// Each of its loads is of a cache line that 64 MB have passed since, or else of the same few.
const Scenario kMissing("missing", [] {
  const size_t bytes = is_troubled() ? 64 << 20 : 16 << 10;
  const std::vector<uint8_t> memory(bytes, 1);
  size_t at = 0;
  in_iterations(3, [&](long) {
    OPSTAT_SCOPE("walk");
    for (int load = 0; load < 200'000; ++load) {
      at = (at + memory[at] * size_t{4096} + 64) & (bytes - 1);
    }
  });
});

const Scenario kSpinning("spinning", [] {
  in_iterations(10, [](long) {
    OPSTAT_SCOPE("barrier");
    spin_for_cpu_ns((is_troubled() ? 2 : 8) * kMillisecond);
    opstat_wait_begin();
    spin_for_cpu_ns((is_troubled() ? 8 : 2) * kMillisecond);
    opstat_wait_end();
  });
});

const Scenario kDozing("dozing", [] {
  in_iterations(10, [](long) {
    OPSTAT_SCOPE("fetch");
    spin_for_cpu_ns((is_troubled() ? 1 : 10) * kMillisecond);
    usleep(is_troubled() ? 10'000 : 100);
  });
});

const Scenario kUneven("uneven", [] {
  Pool pool(2);
  in_iterations(10, [&](long) {
    OPSTAT_SCOPE("split");
    pool.run([](size_t thread) {
      spin_for_cpu_ns((!is_troubled() ? 10 : thread ? 18 : 2) * kMillisecond);
    });
  });
});

// The same number of faults either way: 100 in each steady call, or 1,000 in one.
const Scenario kAllocating("allocating", [] {
  in_iterations(11, [](long iteration) {
    OPSTAT_SCOPE("scratch");
    const size_t pages = is_troubled() ? 100 : iteration == 5 ? 1000 : 0;
    if (pages) Pages(pages).touch(pages);
  });
});

const Scenario kTiny("tiny", [] {
  const long ns = is_troubled() ? 0 : kMillisecond / 5;
  in_iterations(200, [&](long) {
    OPSTAT_SCOPE("add");
    if (ns) spin_for_cpu_ns(ns);
  });
});

// hungry [THREADS]: each thread wants 60 ms of CPU time.
const Scenario kHungry("hungry", [] {
  Pool pool(static_cast<size_t>(argument(0, 8)));
  in_iterations(6, [&](long) {
    OPSTAT_SCOPE("all");
    pool.run([](size_t) { spin_for_cpu_ns(10 * kMillisecond); });
  });
});

}  // namespace
