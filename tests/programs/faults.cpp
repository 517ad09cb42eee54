// Ops that touch a known number of fresh pages.
#include <fcntl.h>
#include <unistd.h>

#include <deque>

#include "scenario.h"

namespace {

void touch_in(const char* name, Pages& pages, size_t count) {
  const opstat_scope scope(opstat_define(name, "touch"));
  pages.touch(count);
}

const Scenario kNested("nested", [] {
  Pages pages(4000);
  const opstat_op outer = opstat_define("outer", "block");
  for (int i = 0; i < 10; ++i) {
    const opstat_scope scope(outer);
    pages.touch(100);
    touch_in("inner", pages, 250);
    pages.touch(50);
  }
});

// The kernel takes 500 faults for it, and it takes 20 itself.
const Scenario kKernelFaults("kernel-faults", [] {
  const auto bytes = static_cast<size_t>(500 * sysconf(_SC_PAGESIZE));
  void* fresh = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(fresh, bytes, MADV_NOHUGEPAGE);
  const int zeros = open("/dev/zero", O_RDONLY);
  Pages pages(20);
  OPSTAT_SCOPE("read");
  pages.touch(20);
  if (read(zeros, fresh, bytes) != static_cast<ssize_t>(bytes)) std::abort();
});

void recurse(Pages& pages, int levels) {
  OPSTAT_SCOPE("recursive");
  pages.touch(10);
  if (levels > 1) recurse(pages, levels - 1);
}

const Scenario kRecursion("recursion", [] {
  Pages pages(30);
  recurse(pages, 3);
});

const Scenario kAlternating("alternating", [] {
  const opstat_op one = opstat_define("one-fault", "");
  const opstat_op none = opstat_define("no-fault", "");
  Pages pages(20'000);
  for (int i = 0; i < 20'000; ++i) {
    opstat_begin(one);
    pages.touch(1);
    opstat_end(one);
    call(none);
  }
});

// The second thread starts while the first one's op is open.
const Scenario kConcurrent("concurrent", [] {
  std::barrier both(2);
  const auto work = [&](const char* name, size_t count) {
    const opstat_op op = opstat_define(name, "touch");
    Pages pages(count);
    warm_stack();
    const opstat_scope scope(op);
    both.arrive_and_wait();
    pages.touch(count);
    both.arrive_and_wait();
  };
  std::thread other(work, "right", size_t{3000});
  work("left", 1000);
  other.join();
});

void touch_on_pool(Pool& pool, bool helping) {
  std::deque<Pages> pages;
  for (int i = 0; i < 4; ++i) pages.emplace_back(1000);
  opstat_call helped = 0;
  const std::function job = [&](size_t number) {
    opstat_help_begin(helped);
    pages[number].touch(1000);
    opstat_help_end(helped);
  };
  OPSTAT_SCOPE("parallel");
  if (helping) helped = opstat_current();
  pool.run(job);
}

const Scenario kPool("pool", [] {
  Pool pool(4);
  touch_on_pool(pool, false);
});

// Without the kernel's records, the pool's faults could as well be the other marking thread's.
const Scenario kPoolBesideMarker("pool-beside-marker", [] {
  Pool pool(4);
  Pool other(1);
  call(opstat_define("attach", ""));
  other.run([](size_t) { call(opstat_define("elsewhere", "")); });
  std::deque<Pages> pages;
  for (int i = 0; i < 5; ++i) pages.emplace_back(1000);
  const std::function job = [&](size_t number) { pages[number].touch(1000); };
  OPSTAT_SCOPE("parallel");
  pages[4].touch(7);
  pool.run(job);
});

// A library whose header knows no accounts writes a usage before its marker, and counts that down.
const Scenario kAfterOlderHeader("after-older-header", [] {
  Pages pages(300);
  touch_in("before", pages, 100);
  opstat_write_with_usage_(opstat_this_thread_, OPSTAT_MARK_READING, 0, 0);
  touch_in("after", pages, 200);
});

const Scenario kEarlyPool("early-pool", [] {
  Pool pool(4);
  call(opstat_define("unseen", ""));
  pause_at("the pool has run");
  touch_on_pool(pool, false);
});

// Two requests at once, each with a pool that says whom it helps.
const Scenario kHelpers("helpers", [] {
  std::barrier both(2);
  const auto request = [&](const char* name, size_t count) {
    warm_stack();
    Pool pool(2);
    std::array<Pages, 2> pages{Pages(count), Pages(count)};
    opstat_call helped = 0;
    const std::function job = [&](size_t number) {
      opstat_help_begin(helped);
      pages[number].touch(count);
      opstat_help_end(helped);
    };
    const opstat_scope scope(opstat_define(name, ""));
    helped = opstat_current();
    both.arrive_and_wait();
    pool.run(job);
    both.arrive_and_wait();
  };
  std::thread other(request, "large", size_t{1500});
  request("small", 200);
  other.join();
});

const Scenario kShortThreads("short-threads", [] {
  constexpr size_t kStackBytes = size_t{2} << 20;
  std::vector<char> stack(kStackBytes, 1);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack.data(), stack.size());
  Pages pages(3000);
  const auto run_thread = [&] {
    const auto touch = [](void* own) -> void* {
      static_cast<Pages*>(own)->touch(100);
      return nullptr;
    };
    pthread_t thread{};
    pthread_create(&thread, &attributes, touch, &pages);
    pthread_join(thread, nullptr);
  };
  for (int i = 0; i < 10; ++i) run_thread();  // warms libc and its heap
  OPSTAT_SCOPE("spawning");
  for (int i = 0; i < 20; ++i) run_thread();
});

// Loading, then inferences of which the first faults more. Each has two phases and two shapes.
const Scenario kIterations("iterations", [] {
  const long count = argument(0, 6);
  const opstat_op matmul = opstat_define("attention/qkv", "MatMul");
  opstat_detail(matmul, "Transposed", "no");
  opstat_detail(matmul, "Transposed", "yes");
  opstat_work(matmul, 0, 300);
  const std::array shapes{opstat_shaped(matmul, "f32[8,64]"), opstat_shaped(matmul, "f32[1,64]")};
  Pages weights(500);
  touch_in("load", weights, 500);
  for (long i = 0; i != count; ++i) {
    Pages pages(207);
    opstat_iteration_begin();
    opstat_phase("prefill");
    opstat_begin(shapes[0]);
    pages.touch(i == 0 ? 200 : 20);
    opstat_end(matmul);
    opstat_phase("decode");
    for (int token = 0; token < 3; ++token) {
      const opstat_scope scope(shapes[1]);
      touch_in("softmax", pages, 2);
    }
    pages.touch(1);
    opstat_iteration_end();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
});

// More faults than the kernel's rings hold, for a daemon that is frozen meanwhile.
const Scenario kStorm("storm", [] {
  call(opstat_define("before", ""));
  pause_at("attached");
  for (int i = 0; i < 40; ++i) {
    Pages pages(5000);
    touch_in("storm", pages, 5000);
  }
  pause_at("done");
  Pages pages(100);
  touch_in("after", pages, 100);
});

}  // namespace
