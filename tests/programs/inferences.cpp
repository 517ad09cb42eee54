// Calls that cross the boundaries of inferences, and calls that differ in their work.
#include "scenario.h"

namespace {

// 11 inferences of 100 faults, whose op is a scope that closes just after the inference has ended.
const Scenario kScopeAfter("scope-after", [] {
  Pages pages(1100);
  for (int inference = 0; inference < 11; ++inference) {
    opstat_iteration_begin();
    OPSTAT_SCOPE("step");
    pages.touch(100);
    opstat_iteration_end();
  }
});

// In each of 11 inferences, "inner" has 100 faults, and "loop", which is around them all, has
// 1,000.
const Scenario kAroundLoop("around-loop", [] {
  Pages pages(12'100);
  const opstat_op inner = opstat_define("inner", "");
  OPSTAT_SCOPE("loop");
  for (int inference = 0; inference < 11; ++inference) {
    opstat_iteration_begin();
    pages.touch(1000);
    opstat_begin(inner);
    pages.touch(100);
    opstat_end(inner);
    opstat_iteration_end();
  }
});

// varying-work CALLS THREADS: on thread t from 1, call n from 1 has t * n FLOPs and twice the
// bytes.
const Scenario kVaryingWork("varying-work", [] {
  const opstat_op op = opstat_define("attend", "");
  const auto serve = [op](uint64_t thread) {
    for (uint64_t call = 1; call <= static_cast<uint64_t>(argument(0, 1)); ++call) {
      opstat_work(op, thread * call, 2 * thread * call);
      const opstat_scope scope(op);
    }
  };
  serve(1);
  std::vector<std::jthread> others;
  for (long thread = 2; thread <= argument(1, 1); ++thread) others.emplace_back(serve, thread);
  others.clear();
  pause_at("done");
});

}  // namespace
