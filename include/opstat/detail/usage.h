/* Asks the kernel what threads have used, with system calls that need no privilege. */
#ifndef OPSTAT_DETAIL_USAGE_H
#define OPSTAT_DETAIL_USAGE_H

#include "state.h"

/* Sets two words: the thread's faults, and its nanoseconds of CPU time. */
static inline void opstat_read_own_usage_(uint64_t* words) {
  struct opstat_timespec_ cpu = {0, 0};
  uint64_t usage[18] = {0}; /* a struct rusage */
  opstat_syscall_(SYS_getrusage, 1 /* RUSAGE_THREAD */, (long)usage, 0, 0, 0);
  opstat_syscall_(SYS_clock_gettime, 3 /* CLOCK_THREAD_CPUTIME_ID */, (long)&cpu, 0, 0, 0);
  words[0] = usage[8] + usage[9]; /* its minor and major faults */
  words[1] = (uint64_t)(cpu.seconds * 1000000000 + cpu.nanoseconds);
}

/* The same for the process, and then two words for each worker. Returns the end of the words.
 *
 * The process's CPU time lacks up to a tick of each other thread that is running. Reading a
 * thread's clock brings that thread up to date, and does not interrupt it. */
static inline uint64_t* opstat_read_process_usage_(const struct opstat_session* session,
                                                   uint64_t* words) {
  uint64_t usage[18] = {0};
  uint64_t* end = words + 2;
  int i = 0;
  for (i = 0; i < OPSTAT_MAX_WORKERS; ++i) {
    const uint32_t tid = __atomic_load_n(&session->workers[i], __ATOMIC_RELAXED);
    const int32_t its_clock = (int32_t)(~tid << 3 | 6); /* as pthread_getcpuclockid makes it */
    struct opstat_timespec_ cpu = {0, 0};
    if (!tid) break;
    if (opstat_syscall_(SYS_clock_gettime, its_clock, (long)&cpu, 0, 0, 0) != 0) continue;
    *end++ = tid;
    *end++ = (uint64_t)(cpu.seconds * 1000000000 + cpu.nanoseconds);
  }
  opstat_syscall_(SYS_getrusage, 0 /* RUSAGE_SELF */, (long)usage, 0, 0, 0);
  words[0] = usage[8] + usage[9];
  words[1] = (usage[0] + usage[2]) * 1000000000 + (usage[1] + usage[3]) * 1000;
  return end;
}

/* Whether a kind of marker leaves the call that other threads work for as it is. A pool's threads
 * run only these. */
static inline int opstat_concerns_only_its_thread_(uint32_t kind) {
  return kind == OPSTAT_MARK_HELP_BEGIN || kind == OPSTAT_MARK_HELP_OP_BEGIN ||
         kind == OPSTAT_MARK_HELP_END || kind == OPSTAT_MARK_WAIT_BEGIN ||
         kind == OPSTAT_MARK_WAIT_END || kind == OPSTAT_MARK_IDLE || kind == OPSTAT_MARK_TICKET ||
         kind == OPSTAT_MARK_TRIAL;
}

#endif
