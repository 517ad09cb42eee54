/* Reads the calling thread's own perf_event group: from the registers, or else by read(). */
#ifndef OPSTAT_DETAIL_COUNTERS_H
#define OPSTAT_DETAIL_COUNTERS_H

#include "state.h"

#ifdef __x86_64__

OPSTAT_FAST_ void opstat_finish_earlier_work_(void) { __asm__ volatile("lfence" ::: "memory"); }

OPSTAT_FAST_ uint64_t opstat_read_register_(uint32_t number) {
  return __builtin_ia32_rdpmc((int)number);
}

#else

OPSTAT_FAST_ void opstat_finish_earlier_work_(void) { __asm__ volatile("isb" ::: "memory"); }

/* The register's name is part of the instruction, so this jumps into a table of them. */
OPSTAT_FAST_ uint64_t opstat_read_register_(uint32_t number) {
  uint64_t value;
  __asm__ volatile(
      "adr %0, 1f\n"
      "add %0, %0, %1\n"
      "br %0\n"
      "1:\n"
      ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30\n"
      "hint 36\n" /* bti j */
      "mrs %0, pmevcntr\\n\\()_el0\n"
      "b 2f\n"
      ".endr\n"
      "hint 36\n"
      "mrs %0, pmccntr_el0\n"
      "b 2f\n"
      "hint 36\n"
      "mrs %0, s3_3_c9_c4_0\n" /* pmicntr_el0, which older assemblers do not know */
      "2:\n"
      : "=&r"(value)
      : "r"((uint64_t)number * 12));
  return value;
}

#endif

OPSTAT_FAST_ uint64_t opstat_count_(int64_t offset, uint64_t raw, unsigned width) {
  const unsigned unused = (64 - width) & 63;
  return (uint64_t)offset + (uint64_t)((int64_t)(raw << unused) >> unused);
}

/* A reading is what a group read() gives: a count of counters, two times, then the values. */
OPSTAT_FAST_ int opstat_read_by_register_(const struct opstat_group_* group, uint64_t* reading) {
  uint32_t i = 0;
  opstat_finish_earlier_work_();
  for (i = 0; i < group->counters; ++i) {
    const volatile struct opstat_counter_page_* page = group->pages[i];
    uint32_t lock = 0;
    do { /* The kernel writes the page only on this CPU, between our instructions. */
      uint32_t index = 0;
      lock = page->lock;
      index = page->index;
      /* 0: access is off, or the counter is multiplexed out. The read would raise a signal. */
      if (!index || !(page->capabilities & 4 /* cap_user_rdpmc */)) return 0;
      if (i == 0) {
        reading[1] = page->time_enabled;
        reading[2] = page->time_running;
      }
      reading[3 + i] =
          opstat_count_(page->offset, opstat_read_register_(index - 1), page->pmc_width);
    } while (page->lock != lock);
  }
  return 1;
}

OPSTAT_FAST_ int opstat_read_by_syscall_(const struct opstat_group_* group, uint64_t* reading) {
  const long bytes = 8 * (3 + (long)group->counters);
  return opstat_syscall_(SYS_read, group->fd, (long)reading, bytes, 0, 0) == bytes;
}

static inline uint64_t opstat_event_id_(int fd) {
  uint64_t id = 0;
  opstat_syscall_(SYS_ioctl, fd, 0x80082407L /* PERF_EVENT_IOC_ID */, (long)&id, 0, 0);
  return id;
}

static inline void opstat_unmap_counters_(struct opstat_group_* group) {
  uint32_t i = 0;
  for (i = 0; i < OPSTAT_MAX_COUNTERS && group->pages[i]; ++i) {
    munmap((void*)(uintptr_t)group->pages[i], 1);
    group->pages[i] = NULL;
  }
  group->by_register = 0;
}

static inline void opstat_close_group_(struct opstat_group_* group) {
  opstat_unmap_counters_(group);
  if (group->id && opstat_event_id_(group->fd) == group->id) opstat_close_(group->fd);
  group->id = 0;
  group->counters = 0;
}

/* The least time that a reading takes, in CPU ticks, or UINT64_MAX if it fails. */
static inline uint64_t opstat_time_reading_(const struct opstat_group_* group, int by_register) {
  uint64_t reading[3 + OPSTAT_MAX_COUNTERS];
  uint64_t least = UINT64_MAX;
  int i = 0;
  for (i = 0; i < 4; ++i) {
    const uint64_t before = opstat_cpu_ticks_();
    const int worked = by_register ? opstat_read_by_register_(group, reading)
                                   : opstat_read_by_syscall_(group, reading);
    const uint64_t ticks = opstat_cpu_ticks_() - before;
    if (worked && ticks < least) least = ticks;
  }
  return least;
}

/* Takes over the descriptors and keeps only the leader's. Returns an opstat_read_by. */
static inline uint32_t opstat_open_group_(struct opstat_group_* group, const int* fds,
                                          uint32_t counters, int may_use_registers) {
  int mapped = may_use_registers;
  uint32_t i = 0;
  for (i = 0; i < counters; ++i) {
    if (mapped) {
      group->pages[i] = (const volatile struct opstat_counter_page_*)opstat_map_(
          NULL, 1, PROT_READ, MAP_SHARED, fds[i]);
      mapped = group->pages[i] != NULL;
    }
    if (i > 0) opstat_close_(fds[i]);
  }
  group->fd = opstat_move_high_(fds[0]);
  if (group->fd < 0) {
    opstat_unmap_counters_(group);
    return OPSTAT_READ_NO_DESCRIPTOR;
  }
  group->id = opstat_event_id_(group->fd);
  group->counters = counters;
  /* Under a hypervisor each register read may trap, and then one system call is cheaper. */
  if (mapped && opstat_time_reading_(group, 1) < opstat_time_reading_(group, 0)) {
    group->by_register = 1;
    return OPSTAT_READ_BY_REGISTER;
  }
  opstat_unmap_counters_(group);
  return may_use_registers && !mapped ? OPSTAT_READ_BY_SYSCALL_UNMAPPED : OPSTAT_READ_BY_SYSCALL;
}

#endif
