/* A thread's CPU time by its own task-clock counter, the event that opstat reports.
 *
 * CLOCK_THREAD_CPUTIME_ID is no reference for that event in a virtual machine: it leaves out the
 * time for which the host takes the CPU away from a running thread, and task-clock does not.
 */
#ifndef OPSTAT_TESTS_TASK_CLOCK_H
#define OPSTAT_TESTS_TASK_CLOCK_H

#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Of the calling thread. Any thread may read it. */
static inline int open_task_clock(void) {
  struct perf_event_attr attr;
  memset(&attr, 0, sizeof attr);
  attr.size = sizeof attr;
  attr.type = PERF_TYPE_SOFTWARE;
  attr.config = PERF_COUNT_SW_TASK_CLOCK;
  attr.exclude_kernel = 1;
  return (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
}

/* In nanoseconds; 0 if the kernel has refused the counter. */
static inline long read_task_clock(int fd) {
  long ns = 0;
  return read(fd, &ns, sizeof ns) == (ssize_t)sizeof ns ? ns : 0;
}

#endif
