// For --simulate: a long load, and the ways in which a program dies under Valgrind.
#include <array>
#include <csignal>

#include "scenario.h"

namespace {

void count_to(long end) {
#pragma GCC unroll 1  // a test counts on a whole number of instructions for each turn
  for (long count = 0; count < end; ++count) __asm__ volatile("");
}

// long-load LOAD INFERENCES SIGNALLED: each inference reads 1,024 lines that fit the cache. The
// program gets SIGTERM in that inference, or in its load for 0.
const Scenario kLongLoad("long-load", [] {
  static std::array<volatile char, size_t{1024} * 64> weights;
  const auto may_die = [](long inference) {
    if (argument(2, -1) == inference && raise(SIGTERM) != 0) std::abort();
  };
  count_to(argument(0, 0));
  may_die(0);
  for (long inference = 1; inference <= argument(1, 5); ++inference) {
    opstat_iteration_begin();
    {
      OPSTAT_SCOPE("read");
      for (size_t at = 0; at < weights.size(); at += 64) static_cast<void>(+weights[at]);
      count_to(10'000 * inference);
      may_die(inference);
    }
    opstat_iteration_end();
  }
  say("ended");
});

const Scenario kCrowdOfThreads("crowd-of-threads", [] {
  Pool pool(600);
  OPSTAT_SCOPE("op");
});

#ifdef __x86_64__
const Scenario kWideVectors("wide-vectors", [] {
  OPSTAT_SCOPE("op");
  __asm__ volatile(".byte 0x62, 0xf1, 0x7c, 0x48, 0x58, 0xc0");  // vaddps on zmm0
});
#endif

}  // namespace
