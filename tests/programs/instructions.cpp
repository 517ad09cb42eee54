// Ops of a known number of instructions.
#include "instructions.h"

#include "scenario.h"

namespace {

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

// The count is a constant, so that only its one or two instructions of setting up are extra.
template <long kInstructions>
void known_call(const char* name, int calls) {
  const opstat_op op = opstat_define(name, "");
  for (int i = 0; i < calls; ++i) {
    opstat_begin(op);
    run_instructions(kInstructions);
    opstat_end(op);
  }
}

void sleep_ns(long ns) {
  const opstat_timespec_ time{ns / 1'000'000'000, ns % 1'000'000'000};
  opstat_syscall_(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, reinterpret_cast<long>(&time), 0, 0);
}

const Scenario kKnown("known", [] {
  known_call<1000>("1000", 5000);  // enough to make the ring's limit move on, many times
  known_call<100'000>("100000", 10);
  known_call<10'000'000>("10000000", 3);
  const opstat_op outer = opstat_define("outer", "");
  const opstat_op inner = opstat_define("inner", "");
  const opstat_op sleeping = opstat_define("sleeping", "");
  const opstat_op woken = opstat_define("woken", "");
  for (int i = 0; i < 10; ++i) {
    opstat_begin(outer);
    run_instructions(2000);
    opstat_begin(inner);
    run_instructions(5000);
    opstat_end(inner);
    run_instructions(1000);
    opstat_end(outer);
  }
  // So long that the inner begin stops to check its link.
  static constexpr opstat_timespec_ kSleep{1, 500'000'000};
  for (int i = 0; i < 2; ++i) {
    opstat_begin(sleeping);
    run_instructions(4000);
    opstat_syscall_(SYS_nanosleep, reinterpret_cast<long>(&kSleep), 0, 0, 0, 0);
    opstat_begin(woken);
    run_instructions(2000);
    opstat_end(woken);
    opstat_end(sleeping);
  }
});

// Cycles pass 2^32 in the middle of one of these calls, and instructions too.
const Scenario kWrap("wrap", [] { known_call<10'000'000>("10000000", 440); });

// Two workers run the instructions, with or without saying whom they help.
const Scenario kWorkers("workers", [] {
  const bool helping = argument(0, 0) != 0;
  Pool pool(2);
  sleep_ns(20'000'000);  // their counters are opened a moment after they start
  const auto run_op = [&](const char* name, long instructions) {
    const opstat_op op = opstat_define(name, "");
    opstat_begin(op);
    const opstat_call helped = helping ? opstat_current() : 0;
    pool.run([helped, instructions](size_t) {
      opstat_help_begin(helped);
      run_instructions(instructions);
      opstat_help_end(helped);
    });
    opstat_end(op);
  };
  for (int i = 0; i < 5; ++i) {
    run_op("small", helping ? 1000 : 10'000'000);
    run_op("large", helping ? 1'000'000 : 30'000'000);
  }
});

// Inferences of two ops, or with 0 no inferences. Scaling by time takes a timer tick for work, and
// one tick is as long as a short call, so then there are enough of those to even it out.
const Scenario kTurns("turns", [] {
  const bool iterations = argument(0, 1) != 0;
  for (int i = 0; i < 41; ++i) {
    if (iterations) opstat_iteration_begin();
    known_call<3'000'000>("long", 1);
    known_call<20'000>("short", iterations ? 2 : 80);
    if (iterations) opstat_iteration_end();
  }
});

// A float matrix of 1024 by 1024 is 65,536 lines of 64 bytes; a pool sums it once more by rows.
const Scenario kMatrix("matrix", [] {
  constexpr size_t kSide = 1024;
  const std::vector<float> matrix(kSide * kSide, 1);
  const auto sum = [&](size_t row_step, size_t column_step) {
    const volatile float* values = matrix.data();
    float total = 0;
    for (size_t outer = 0; outer < kSide; ++outer) {
      for (size_t inner = 0; inner < kSide; ++inner)
        total += values[outer * row_step + inner * column_step];
    }
    __asm__ volatile("" : : "g"(total));
  };
  {
    OPSTAT_SCOPE("by rows");
    sum(kSide, 1);
  }
  {
    OPSTAT_SCOPE("by columns");
    sum(1, kSide);
  }
  Pool pool(1);
  OPSTAT_SCOPE("by a worker");
  pool.run([&](size_t) { sum(kSide, 1); });
});

// One load from each of 65,536 lines, into a register that the next instruction overwrites.
const Scenario kUnusedLoads("unused-loads", [] {
  constexpr size_t kLineBytes = 64;
  const std::vector<char> bytes(65'536 * kLineBytes, 1);
  OPSTAT_SCOPE("unused loads");
  for (size_t at = 0; at < bytes.size(); at += kLineBytes) {
    long unused = 0;
#ifdef __x86_64__
    __asm__ volatile("mov (%1), %0\n mov $0, %0" : "=r"(unused) : "r"(&bytes[at]) : "memory");
#else
    __asm__ volatile("ldr %0, [%1]\n mov %0, 0" : "=r"(unused) : "r"(&bytes[at]) : "memory");
#endif
  }
});

}  // namespace
