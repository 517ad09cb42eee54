// Threads, children and daemons that come and go.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <latch>

#include "scenario.h"

namespace {

// Long enough for a marker's look at the link to be due.
void outwait_check() { std::this_thread::sleep_for(std::chrono::milliseconds(1100)); }

const Scenario kThreadsInTurn("threads-in-turn", [] {
  const opstat_op op = opstat_define("once", "");
  const opstat_op tidy = opstat_define("tidy", "");
  const auto run_threads = [&](long count) {
    for (long i = 0; i < count; ++i) std::thread([&] { call(op); }).join();
    outwait_check();
    call(tidy);
  };
  run_threads(1);
  pause_at("before");
  run_threads(argument(0, 10'000) - 1);
  pause_at("after");
});

long thread_faults() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt;
}

// Each has a call of 2 faults open while the program opens 500 files. A call has more if it uses a
// page that Linux is moving, so the last line says how many more the threads themselves saw.
const Scenario kManyThreads("many-threads", [] {
  const long count = argument(0, 400);
  const opstat_op op = opstat_define("crowd", "");
  std::barrier inside(2);
  std::latch done(1);
  std::atomic<long> more_faults = 0;
  std::vector<std::thread> threads;
  for (long i = 0; i < count; ++i) {
    threads.emplace_back([&] {
      Pages pages(2);
      warm_stack();
      const opstat_scope scope(op);
      const long before = thread_faults();
      pages.touch(2);
      inside.arrive_and_wait();
      done.wait();
      more_faults += thread_faults() - before - 2;
    });
    inside.arrive_and_wait();  // all at once, they could outwait their attaching on a busy machine
  }
  int opened = 0;
  while (opened < 500 && open("/dev/null", O_RDONLY) >= 0) ++opened;
  say("opened " + std::to_string(opened));
  done.count_down();
  for (std::thread& thread : threads) thread.join();
  say("more faults " + std::to_string(more_faults));
});

// A heavy op, then empty ones while the daemon may be frozen; a late thread makes 1,000 of them.
const Scenario kFlood("flood", [] {
  const opstat_op empty = opstat_define("empty", "");
  const opstat_op heavy = opstat_define("heavy", "");
  Pages pages(1000);
  const auto heavy_call = [&] {
    const opstat_scope scope(heavy);
    pages.touch(10);
  };
  heavy_call();
  pause_at("attached");
  for (int i = 0; i < 99; ++i) {
    call(empty, 100'000);
    heavy_call();
  }
  call(empty, 100'000 - 1100);
  std::thread([&] { call(empty, 1000); }).join();
  pause_at("done");
});

const Scenario kRestart("restart", [] {
  Pages pages(1000);
  {
    OPSTAT_SCOPE("across");
    pause_at("inside");
    pages.touch(500);
    outwait_check();
    OPSTAT_SCOPE("inner");
    pages.touch(7);
  }
  OPSTAT_SCOPE("after");
  pages.touch(11);
});

const Scenario kFork("fork", [] {
  const opstat_op op = opstat_define("shared-handle", "");
  call(op, 3);
  const pid_t child = fork();
  call(op, child == 0 ? 5 : 4);
  if (child == 0) _exit(0);
  waitpid(child, nullptr, 0);
});

const Scenario kExec("exec", [] {
  call(opstat_define("before-exec", ""), 2);
  opstat_begin(opstat_define("cut-off", ""));
  execl("/proc/self/exe", "scenarios", "recursion", nullptr);
});

// Two threads make calls of 3 faults and empty ones, until the input ends. It fails if it is
// harmed.
const Scenario kRelentless("relentless", [] {
  const opstat_op faulting = opstat_define("faulting", "");
  const opstat_op empty = opstat_define("empty", "");
  const auto work = [&](const std::stop_token& stop) {
    warm_stack();
    while (!stop.stop_requested()) {
      Pages pages(3);
      errno = EDOM;
      opstat_begin(faulting);
      pages.touch(3);
      opstat_end(faulting);
      call(empty, 100);
      if (errno != EDOM) std::abort();
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  };
  const std::array threads{std::jthread(work), std::jthread(work)};
  pause_at("working");
});

// It closes our descriptors, as daemons do, and reuses each number for a file that must not be
// read.
const Scenario kCloseAll("close-all", [] {
  const opstat_op op = opstat_define("op", "");
  call(op);
  std::vector<int> taken;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    if (const int fd = std::stoi(entry.path().filename()); fd > 100) taken.push_back(fd);
  }
  const int file = memfd_create("own", 0);
  if (ftruncate(file, 4096) != 0) std::abort();
  for (const int fd : taken) dup2(file, fd);
  outwait_check();
  call(op, 2);
  bool intact = !taken.empty();
  for (const int fd : taken) intact = intact && lseek(fd, 0, SEEK_CUR) == 0;
  say(intact ? "intact" : "damaged");
});

const Scenario kErrno("errno", [] {
  errno = EDOM;
  const opstat_op op = opstat_define("op", "");
  opstat_phase("phase");
  call(op, 100'000);
  say(errno == EDOM ? "kept" : "changed");
  const auto threads = std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  say("threads " + std::to_string(threads));
});

// Threads define the same names at once, and must agree on their handles.
const Scenario kRacingNames("racing-names", [] {
  Pool(4).run([](size_t) {
    for (int i = 0; i < 500; ++i) {
      const opstat_op op = opstat_define(("op" + std::to_string(i)).c_str(), "");
      opstat_detail(op, "key", std::to_string(i).c_str());
      call(op);
    }
  });
});

}  // namespace
