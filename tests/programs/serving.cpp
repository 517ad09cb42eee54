// For the live view: a program that goes on until its input ends.
#include <poll.h>
#include <unistd.h>

#include "scenario.h"

namespace {

bool input_is_open(int wait_ms) {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  return poll(&input, 1, wait_ms) == 0;
}

[[gnu::noinline]] void churn_numbers() {
  for (volatile int step = 0; step < 2'000'000;) step = step + 1;
}

// Each round has 100 faults: 60, 30 and 10 in three ops, and none in the one that takes the CPU
// time. The argument is the number of further ops, which do nothing.
const Scenario kRounds("rounds", [] {
  const opstat_op most = opstat_define("most", "Gather");
  const opstat_op wide = opstat_define("注意力层", "Gather");
  const opstat_op hostile = opstat_define("\x1b]2;owned\a\x1b[2J\n\xff%s", "Evil\x1b[31m");
  const opstat_op churn = opstat_define("churn", "MatMul");
  opstat_detail(churn, "Input 0", "f32[8,512]");
  std::vector<opstat_op> idle;
  for (long index = 0; index < argument(0, 0); ++index)
    idle.push_back(opstat_define(("idle." + std::to_string(10'000 + index)).c_str(), "Idle"));
  warm_stack();
  say("ready");
  while (input_is_open(idle.empty() ? 5 : 50)) {
    Pages pages(100);
    opstat_iteration_begin();
    for (const auto& [op, faults] : {std::pair(most, 60U), {wide, 30U}, {hostile, 10U}}) {
      const opstat_scope scope(op);
      pages.touch(faults);
    }
    opstat_begin(churn);
    churn_numbers();
    opstat_end(churn);
    for (const opstat_op op : idle) call(op);
    opstat_iteration_end();
  }
});

}  // namespace
