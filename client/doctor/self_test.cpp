#include "client/doctor/self_test.h"

#include <opstat/opstat.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <random>
#include <semaphore>
#include <thread>

#include "collectors/events/machine.h"
#include "os/cpus.h"
#include "os/mapping.h"

// Not sanitized, so that the answers hold in such builds too.
#define KNOWN_ANSWER __attribute__((no_sanitize("address", "undefined")))

namespace opstat::client {
namespace {

using namespace std::chrono_literals;

void flush_line(const void* address) {
#ifdef __x86_64__
  __asm__ volatile("clflush (%0)" : : "r"(address) : "memory");
#else
  __asm__ volatile("dc civac, %0" : : "r"(address) : "memory");
#endif
}

// One random cycle through some memory, which no prefetcher can foresee.
class Chase {
 public:
  struct alignas(128) Node {  // two lines, since some CPUs fetch them in pairs
    const Node* next = nullptr;
    alignas(64) uint64_t second_line = 0;
  };

  KNOWN_ANSWER explicit Chase(size_t bytes) : nodes_(bytes / sizeof(Node)) {
    for (Node& node : nodes_) node.next = &node;
    std::minstd_rand random;
    for (size_t i = nodes_.size() - 1; i > 0; --i)
      std::swap(nodes_[i].next, nodes_[random() % i].next);
  }

  // Some last-level caches hold a gigabyte, so size alone would not do.
  void evict() const {
    for (const Node& node : nodes_) flush_line(&node.next);
  }
  void evict_both_lines() const {
    evict();
    for (const Node& node : nodes_) flush_line(&node.second_line);
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }

  // Reads every line in order, as the prefetchers like it.
  KNOWN_ANSWER void stream() const {
    for (const Node& node : nodes_) __asm__ volatile("" : : "r"(node.next), "r"(node.second_line));
  }

  KNOWN_ANSWER void run() const {
    const Node* at = nodes_.data();
    for (uint64_t step = 0; step < kChasedPointers; ++step) at = at->next;
    __asm__ volatile("" : : "r"(at));
  }

 private:
  std::vector<Node> nodes_;
};

constexpr size_t kLargeChaseBytes = kChasedPointers * sizeof(Chase::Node);
static_assert(kLargeChaseBytes == kStreamedBytes);

KNOWN_ANSWER void touch(opstat_op op) {
  const size_t page = os::page_size();
  auto* pages = static_cast<char*>(opstat_map_private_(kTouchedPages * page));
  if (!pages) return;
  madvise(pages, kTouchedPages * page, MADV_NOHUGEPAGE);
  const opstat_scope scope(op);
  for (uint64_t i = 0; i < kTouchedPages; ++i) *static_cast<volatile char*>(pages + i * page) = 1;
}

void loop() {
  uint64_t turns = kLoopInstructions / 2;
#ifdef __x86_64__
  __asm__ volatile("1: dec %0\n jnz 1b" : "+r"(turns) : : "cc");
#else
  __asm__ volatile("1: subs %0, %0, 1\n b.ne 1b" : "+r"(turns) : : "cc");
#endif
}

void branch_at_random() {
  uint64_t state = 1;
  for (uint64_t i = 0; i < kRandomBranches; ++i) {
    state = state * 6'364'136'223'846'793'005U + 1;
    if (state >> 63) __asm__ volatile("nop");
  }
}

void on_each_kind_of_core(const std::function<void(const char* type)>& run) {
  const collectors::Machine& machine = collectors::Machine::here();
  if (!machine.hybrid()) return run("");
  for (const collectors::CoreKind& kind : machine.kinds) {
    if (os::stay_on(kind.pmu.cpus)) run(kind.pmu.name.c_str());
  }
}

// A thread that never marks, as those of a runtime's pool.
class Worker {
 public:
  Worker() { std::this_thread::sleep_for(50ms); }  // for the daemon to give it counters
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { run(nullptr); }

  void run(std::function<void()> job) {
    job_ = std::move(job);
    given_.release();
    done_.acquire();
  }

 private:
  void serve() {
    for (bool goes_on = true; goes_on; done_.release()) {
      given_.acquire();
      goes_on = job_ != nullptr;
      if (goes_on) job_();
    }
  }

  std::function<void()> job_;
  std::binary_semaphore given_{0};
  std::binary_semaphore done_{0};
  std::jthread thread_{&Worker::serve, this};
};

// By CPU time, so that a busy machine gives no fewer samples.
void repeat(opstat_op op, const std::function<void()>& work,
            const std::function<void()>& before = nullptr) {
  for (std::clock_t spent = 0; spent < CLOCKS_PER_SEC / 4;) {
    if (before) before();
    const opstat_scope scope(op);
    const std::clock_t start = std::clock();
    work();
    spent += std::clock() - start;
  }
}

}  // namespace

void run_self_test() {
  const Chase small(size_t{8} << 10);
  const Chase medium(size_t{192} << 10);
  const Chase large(kLargeChaseBytes);
  on_each_kind_of_core([&](const char* type) {
    const auto call = [&](const char* name, const auto& work) {
      const opstat_scope scope(opstat_define(name, type));
      work();
    };
    const opstat_op empty = opstat_define("empty", type);
    call("around-empty", [&] {
      for (uint64_t i = 0; i < kEmptyCalls; ++i) const opstat_scope scope(empty);
    });
    call("loop", loop);
    call("random-branches", branch_at_random);
    touch(opstat_define("touch", type));
    call("chase-small", [&] { small.run(); });
    call("chase-medium", [&] { medium.run(); });
    large.evict();
    call("chase-large", [&] { large.run(); });
    large.evict_both_lines();
    call("stream", [&] { large.stream(); });
  });
}

void run_sampled_self_test() {
  const Chase large(kLargeChaseBytes);
  on_each_kind_of_core([&](const char* type) {
    Worker worker;
    // The chase comes first. After a loop without misses it would be a burst, and be throttled.
    repeat(
        opstat_define("unmarked-chase", type), [&] { worker.run([&] { large.run(); }); },
        [&] { large.evict(); });
    repeat(opstat_define("unmarked-loop", type), [&] { worker.run(loop); });
    repeat(opstat_define("loop", type), loop);
  });
}

}  // namespace opstat::client
