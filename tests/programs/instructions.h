#pragma once

// Runs exactly `instructions`, an even number.
__attribute__((always_inline)) static inline void run_instructions(long instructions) {
  long turns = instructions / 2;
#ifdef __x86_64__
  __asm__ volatile("1: dec %0\n jnz 1b" : "+r"(turns) : : "cc");
#else
  __asm__ volatile("1: subs %0, %0, 1\n b.ne 1b" : "+r"(turns) : : "cc");
#endif
}
