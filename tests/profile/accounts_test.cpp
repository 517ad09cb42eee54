// Faults from the markers' accounts, as where Linux refuses perf_event_open.
#include "tests/catch.h"
#include "tests/profile/script.h"

namespace opstat::profile {
namespace {

// Its markers have the faults of their thread's whole life, and of the process's.
struct AccountingScript {
  void fault(uint32_t tid, uint64_t count) {
    of_thread[tid] += count;
    of_process += count;
  }

  void mark(uint32_t tid, InputKind kind, uint32_t argument = 0) {
    Timeline::Stream& stream = script.profile.timeline().thread_stream(tid);
    stream.push(Input::own_account(++script.now, tid, {of_thread[tid], 0}, 0, false));
    stream.push(Input::process_account(script.now, tid, {of_process, 0}));
    stream.push({script.now, tid, kind, argument});
  }

  Script script{EventLayout{.count = 3, .faults = kFaults, .cpu_time = kCpu, .by_accounts = true}};
  std::map<uint32_t, uint64_t> of_thread;
  uint64_t of_process = 0;
};

TEST_CASE("What a thread used before its first marker is not taken from its pool's faults") {
  constexpr uint32_t kFirst = 1;
  constexpr uint32_t kSuccessor = 2;
  constexpr uint32_t kWorker = 3;
  AccountingScript made;
  made.fault(kSuccessor, 700);
  made.mark(kFirst, InputKind::kStart);
  made.mark(kFirst, InputKind::kBegin, made.script.op("first"));
  made.mark(kFirst, InputKind::kEnd, made.script.op("first"));
  made.script.record(kFirst, InputKind::kThreadExit);

  made.mark(kSuccessor, InputKind::kStart);
  made.mark(kSuccessor, InputKind::kBegin, made.script.op("parallel"));
  made.fault(kSuccessor, 7);
  made.fault(kWorker, 1000);
  made.mark(kSuccessor, InputKind::kEnd, made.script.op("parallel"));
  CHECK(counts_of(made.script.report(), "parallel", kFaults) == Triple{1007, 1007, 1000});
}

}  // namespace
}  // namespace opstat::profile
