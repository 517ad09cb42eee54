// Ops of a known number of instructions.
#include "scenario.h"

namespace {

// Runs exactly `instructions`, an even number.
__attribute__((always_inline)) inline void run_instructions(long instructions) {
  long turns = instructions / 2;
#ifdef __x86_64__
  __asm__ volatile("1: dec %0\n jnz 1b" : "+r"(turns) : : "cc");
#else
  __asm__ volatile("1: subs %0, %0, 1\n b.ne 1b" : "+r"(turns) : : "cc");
#endif
}

// So many calls, or until it is killed, with a pause after each.
const Scenario kLoop("loop", [] {
  const long instructions = argument(0, 100'000);
  const opstat_op op = opstat_define("loop", "");
  for (long left = argument(1, -1); left != 0; --left) {
    opstat_begin(op);
    run_instructions(instructions);
    opstat_end(op);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
});

}  // namespace
