/* Reads the calling thread's own perf_event groups: from the registers, or else by read(). */
#ifndef OPSTAT_DETAIL_COUNTERS_H
#define OPSTAT_DETAIL_COUNTERS_H

#include "state.h"

#if defined(OPSTAT_FAKE_REGISTERS)

/* For tests, which define the second. All else is the same on every CPU. */
OPSTAT_FAST_ void opstat_finish_earlier_work_(void) {}
static uint64_t opstat_read_register_(uint32_t number);

#elif defined(__x86_64__)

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

/* A group's reading is its time enabled, its time running, and then its values. */
OPSTAT_FAST_ int opstat_read_by_register_(const struct opstat_group_* group, uint64_t* reading) {
  const volatile struct opstat_counter_page_** next = group->pages;
  uint64_t* value = reading + 2;
  const uint64_t* end = value + group->counters;
  const volatile struct opstat_counter_page_* page = NULL;
  opstat_finish_earlier_work_();
  do {
    uint32_t lock = 0;
    page = *next++;
    do { /* The kernel writes the page only on this CPU, between our instructions. */
      uint32_t index = 0;
      unsigned unused_bits = 0;
      lock = page->lock;
      index = page->index;
      /* 0: access is off, or the counter is multiplexed out. The read would raise a signal. */
      if (!index) return 0;
      unused_bits = -(unsigned)page->pmc_width & 63;
      *value =
          (uint64_t)page->offset +
          (uint64_t)((int64_t)(opstat_read_register_(index - 1) << unused_bits) >> unused_bits);
    } while (page->lock != lock);
  } while (++value != end);
  reading[0] = page->time_enabled;
  reading[1] = page->time_running;
  /* A group that is multiplexed must be scaled, and only read() has the times for that. */
  return reading[0] - reading[1] == group->stalled_ns;
}

/* Unless it is `wanted`, this runs all the same instructions but the system call, and leaves *id.
 */
OPSTAT_FAST_ void opstat_ask_id_(int fd, uint64_t* id, long wanted) {
  const long request = 0x80082407L; /* PERF_EVENT_IOC_ID */
#ifdef __x86_64__
  long number = SYS_ioctl;
  __asm__ volatile("test %4, %4\n jz 1f\n syscall\n 1:"
                   : "+a"(number)
                   : "D"(fd), "S"(request), "d"(id), "r"(wanted)
                   : "rcx", "r11", "cc", "memory");
#else
  register long x8 __asm__("x8") = SYS_ioctl;
  register long x0 __asm__("x0") = fd;
  register long x1 __asm__("x1") = request;
  register uint64_t* x2 __asm__("x2") = id;
  __asm__ volatile("cbz %4, 1f\n svc 0\n 1:"
                   : "+r"(x0)
                   : "r"(x8), "r"(x1), "r"(x2), "r"(wanted)
                   : "memory");
#endif
}

static inline uint64_t opstat_event_id_(int fd) {
  uint64_t id = 0;
  opstat_ask_id_(fd, &id, 1);
  return id;
}

/* If `verify` is 1, it first makes sure that the program has not closed and reused the descriptor.
 * It also overwrites the word before the reading. */
OPSTAT_FAST_ int opstat_read_by_syscall_(const struct opstat_group_* group, uint64_t* reading,
                                         int verify) {
  const long bytes = 8 * (3 + (long)group->counters);
  reading[0] = group->id + (uint64_t)verify;
  opstat_ask_id_(group->fd, reading, verify);
  return reading[0] == group->id &&
         opstat_syscall_(SYS_read, group->fd, (long)(reading - 1), bytes, 0, 0) == bytes;
}

static inline int opstat_is_enabled_(const struct opstat_group_* group, uint32_t turn) {
  return !turn || !group->turn || group->turn == turn;
}

/* Returns the end of the readings, or NULL. */
static inline uint64_t* opstat_read_groups_(const struct opstat_counters_* counters,
                                            uint64_t* reading, int verify) {
  uint32_t i = 0;
  for (i = 0; i < counters->group_count; ++i) {
    const struct opstat_group_* group = &counters->groups[i];
    const uint64_t before = reading[-1];
    if (!opstat_is_enabled_(group, counters->turn)) continue;
    if (!opstat_read_by_syscall_(group, reading, verify)) return NULL;
    reading[-1] = before;
    reading += 2 + group->counters;
  }
  return reading;
}

static inline uint64_t opstat_stalled_ns_(const struct opstat_group_* group) {
  return group->pages ? group->pages[0]->time_enabled - group->pages[0]->time_running : 0;
}

/* A group that has not been multiplexed since the check before goes back to the registers. */
static inline void opstat_check_stalls_(struct opstat_counters_* counters) {
  const uint64_t stalled_ns = counters->only ? opstat_stalled_ns_(counters->only) : 0;
  if (counters->only && stalled_ns == counters->last_stalled_ns)
    counters->only->stalled_ns = stalled_ns;
  counters->last_stalled_ns = stalled_ns;
}

static inline void opstat_switch_group_(const struct opstat_group_* group, int on) {
  const long request = on ? 0x2400 /* PERF_EVENT_IOC_ENABLE */ : 0x2401;
  if (group->turn && opstat_event_id_(group->fd) == group->id) {
    opstat_syscall_(SYS_ioctl, group->fd, request, 0, 0, 0);
  }
}

/* Enables the groups of one turn, or all for 0. All are stopped first: the kernel puts a group on
 * the PMU when it is enabled, but not when room is made for one that waits. */
static inline void opstat_enable_turn_(struct opstat_counters_* counters, uint32_t turn) {
  uint32_t enabled = 0;
  uint32_t i = 0;
  for (i = 0; i < counters->group_count; ++i) {
    if (opstat_is_enabled_(&counters->groups[i], counters->turn))
      opstat_switch_group_(&counters->groups[i], 0);
  }
  for (i = 0; i < counters->group_count; ++i) {
    struct opstat_group_* group = &counters->groups[i];
    if (!opstat_is_enabled_(group, turn)) continue;
    opstat_switch_group_(group, 1);
    group->stalled_ns = opstat_stalled_ns_(group);
    counters->only = ++enabled == 1 ? group : NULL;
  }
  counters->turn = turn;
}

static inline void opstat_unmap_counters_(struct opstat_counters_* counters) {
  uint32_t i = 0;
  for (i = 0; i < OPSTAT_MAX_COUNTERS && counters->pages[i]; ++i) {
    munmap((void*)(uintptr_t)counters->pages[i], 1);
    counters->pages[i] = NULL;
  }
  for (i = 0; i < counters->group_count; ++i) counters->groups[i].pages = NULL;
}

static inline void opstat_close_counters_(struct opstat_counters_* counters) {
  opstat_unmap_counters_(counters);
  while (counters->group_count) {
    const struct opstat_group_* group = &counters->groups[--counters->group_count];
    if (group->id && opstat_event_id_(group->fd) == group->id) opstat_close_(group->fd);
  }
  counters->only = NULL;
  counters->readable = counters->turn = counters->turns = counters->turns_tried = 0;
}

/* Under a hypervisor each register read may trap, and then one system call is cheaper. */
static inline int opstat_registers_are_cheaper_(const struct opstat_counters_* counters) {
  uint64_t words[3 + OPSTAT_MAX_COUNTERS];
  uint64_t least[2] = {UINT64_MAX, UINT64_MAX};
  uint32_t i = 0;
  for (i = 0; i < 8 * counters->group_count; ++i) {
    struct opstat_group_ group = counters->groups[i / 8];
    uint64_t ticks = 0;
    int worked = 0;
    group.stalled_ns = opstat_stalled_ns_(&group);
    ticks = opstat_cpu_ticks_();
    worked = i % 2 ? opstat_read_by_register_(&group, words + 1)
                   : opstat_read_by_syscall_(&group, words + 1, 0);
    ticks = (opstat_cpu_ticks_() - ticks) / group.counters;
    if (worked && ticks < least[i % 2]) least[i % 2] = ticks;
  }
  return least[1] < least[0];
}

/* Takes over the descriptors and keeps only the leaders'. Returns an opstat_read_by. */
static inline uint32_t opstat_open_counters_(struct opstat_counters_* counters,
                                             const struct opstat_welcome* welcome, const int* fds) {
  const int may_map = (welcome->capabilities & OPSTAT_CAN_READ_REGISTERS) != 0;
  const volatile struct opstat_counter_page_** page = counters->pages;
  int mapped = may_map;
  uint32_t i = 0;
  counters->readable = 1;
  for (; counters->group_count < welcome->group_count; ++counters->group_count) {
    struct opstat_group_* group = &counters->groups[counters->group_count];
    group->counters = welcome->groups[counters->group_count].counters;
    group->turn = welcome->groups[counters->group_count].turn;
    group->pages = page;
    for (i = 0; i < group->counters; ++i) {
      if (mapped) {
        *page = (const volatile struct opstat_counter_page_*)opstat_map_(NULL, 1, PROT_READ,
                                                                         MAP_SHARED, fds[i], 0);
        mapped = *page++ != NULL;
      }
      if (i > 0) opstat_close_(fds[i]);
    }
    group->fd = opstat_move_high_(fds[0]);
    group->id = opstat_event_id_(group->fd);
    fds += group->counters;
    if (group->fd < 0) counters->readable = 0;
    if (group->turn > counters->turns) counters->turns = group->turn;
  }
  if (!counters->readable) {
    opstat_close_counters_(counters);
    return OPSTAT_READ_NO_DESCRIPTOR;
  }
  if (!mapped || !opstat_registers_are_cheaper_(counters)) opstat_unmap_counters_(counters);
  opstat_enable_turn_(counters, 0);
  if (counters->pages[0]) return OPSTAT_READ_BY_REGISTER;
  return may_map && !mapped ? OPSTAT_READ_BY_SYSCALL_UNMAPPED : OPSTAT_READ_BY_SYSCALL;
}

#endif
