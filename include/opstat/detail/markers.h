/* Writes markers into the thread's ring, or drops and counts them. */
#ifndef OPSTAT_DETAIL_MARKERS_H
#define OPSTAT_DETAIL_MARKERS_H

#include "threads.h"
#include "usage.h"

/* In all of these, `step` is 1 for a marker that opens a call, -1 for one that ends it, else 0. */
OPSTAT_FAST_ void opstat_step_(struct opstat_thread_* thread, int step) {
  /* With no branch, so that a begin and an end run the same instructions. */
  const int32_t depth = (int32_t)(thread->depth + (uint32_t)step);
  thread->depth = (uint32_t)(depth & ~(depth >> 31));
}

/* Only before a call does a marker stop to check the link, so that the call does not pay for it. */
OPSTAT_FAST_ int opstat_check_is_due_(const struct opstat_thread_* thread, uint64_t now, int step) {
  return now - thread->checked >= thread->period && step >= 0;
}

OPSTAT_FAST_ uint64_t* opstat_next_marker_(const struct opstat_thread_* thread) {
  return (uint64_t*)(void*)(thread->markers + (thread->head & thread->mask));
}

/* A struct opstat_marker is this word and then its ticks. */
OPSTAT_FAST_ uint64_t opstat_word_(uint32_t kind, uint32_t flags, uint32_t bytes,
                                   uint32_t argument) {
  return kind | flags << 8 | bytes << 16 | (uint64_t)argument << 32;
}

/* Fills in the next marker, which is at `words`, and hands it to the daemon. */
OPSTAT_FAST_ void opstat_commit_(struct opstat_thread_* thread, uint64_t* words, uint64_t word,
                                 uint64_t ticks) {
  const uint64_t head = thread->head + ((uint32_t)word >> 16);
  words[0] = word;
  words[1] = ticks;
  thread->head = head;
  /* Release: pairs with the daemon's acquire in RingReader::look. */
  __atomic_store_n(&thread->ring->head, head, __ATOMIC_RELEASE);
}

static inline void opstat_stop_reading_(struct opstat_thread_* thread) {
  thread->counters.readable = 0; /* a descriptor may no longer be ours */
  thread->counters.only = NULL;
  opstat_set_limit_(thread, thread->limit);
  __atomic_store_n(&thread->ring->read_by, OPSTAT_READ_FAILED, __ATOMIC_RELAXED);
}

/* The marker of a thread of which the daemon has no records yet. It takes about a microsecond. */
OPSTAT_SLOW_ void opstat_write_with_usage_(struct opstat_thread_* thread, uint32_t kind,
                                           uint32_t argument, int step) {
  const int is_last = __atomic_load_n(&thread->ring->recorded, __ATOMIC_ACQUIRE) == thread->tid;
  uint64_t* words = opstat_next_marker_(thread);
  uint64_t ticks = opstat_ticks_(thread);
  opstat_read_own_usage_(words + 2);
  if (step >= 0) ticks = opstat_ticks_(thread);
  opstat_commit_(thread, words, opstat_word_(OPSTAT_MARK_USAGE, thread->next_flags, 32, 0), ticks);
  opstat_commit_(thread, opstat_next_marker_(thread),
                 opstat_word_(kind, thread->next_flags, 16, argument), ticks);
  thread->next_flags = 0;
  opstat_step_(thread, step);
  thread->usages_left = is_last ? 0 : thread->usages_left - 1;
  opstat_set_limit_(thread, thread->limit);
}

/* The marker of a thread of which the daemon can have no records. */
OPSTAT_SLOW_ void opstat_write_with_account_(struct opstat_thread_* thread, uint32_t kind,
                                             uint32_t argument, int step) {
  uint64_t* words = opstat_next_marker_(thread);
  const uint64_t* end = words + 4;
  uint64_t ticks = opstat_ticks_(thread);
  uint64_t ns = opstat_kernel_ns_();
  if (!opstat_concerns_only_its_thread_(kind))
    end = opstat_read_process_usage_(thread->link->session, words + 4);
  opstat_read_own_usage_(words + 2); /* last, so that its CPU time has all of this marker's */
  ns = opstat_kernel_ns_() - ns;
  if (step >= 0) ticks = opstat_ticks_(thread);
  opstat_commit_(thread, words,
                 opstat_word_(OPSTAT_MARK_ACCOUNT, thread->next_flags, 8 * (uint32_t)(end - words),
                              ns < UINT32_MAX ? (uint32_t)ns : UINT32_MAX),
                 ticks);
  opstat_commit_(thread, opstat_next_marker_(thread),
                 opstat_word_(kind, thread->next_flags, 16, argument), ticks);
  thread->next_flags = 0;
  opstat_step_(thread, step);
}

/* Writes a marker with any clock and any groups. The caller has made sure of the room.
 * The reading stands outside a call's timestamps, so that its wall time leaves the reading out. */
OPSTAT_SLOW_ void opstat_write_(struct opstat_thread_* thread, uint32_t kind, uint32_t argument,
                                int step) {
  const struct opstat_counters_* counters = &thread->counters;
  uint64_t* reading = opstat_next_marker_(thread) + 2;
  const uint64_t* end = reading;
  const uint64_t before = opstat_ticks_(thread);
  uint32_t flags = thread->next_flags | counters->turn << OPSTAT_TURN_SHIFT;
  uint64_t after = 0;
  if (thread->usages_left > OPSTAT_ACCOUNTS_ / 2) {
    thread->usages_left = OPSTAT_ACCOUNTS_; /* code with an older header counts it down */
    opstat_write_with_account_(thread, kind, argument, step);
    return;
  }
  if (thread->usages_left && opstat_has_pooled_ring_(thread)) {
    opstat_write_with_usage_(thread, kind, argument, step);
    return;
  }
  if (counters->readable)
    end = opstat_read_groups_(counters, reading, opstat_check_is_due_(thread, before, 0));
  if (!end) {
    opstat_stop_reading_(thread);
    end = reading;
  }
  after = opstat_ticks_(thread);
  if (end != reading) flags |= OPSTAT_HAS_READING;
  opstat_commit_(thread, reading - 2,
                 opstat_word_(kind, flags, 16 + 8 * (uint32_t)(end - reading), argument),
                 step < 0 ? before : after);
  thread->next_flags = 0;
  opstat_step_(thread, step);
}

/* Writes one of opstat's own markers, after work that no op should be charged for. */
static inline void opstat_note_(struct opstat_thread_* thread, uint32_t kind, uint32_t argument) {
  thread->next_flags = OPSTAT_AFTER_OWN_WORK;
  opstat_write_(thread, kind, argument, 0);
}

/* The caller has made sure of the room. */
static inline void opstat_write_cost_(struct opstat_thread_* thread, uint32_t kind, uint64_t ns) {
  const uint32_t most_ns = (1U << 30) - 1;
  if (!ns || !thread->ring || thread->dropping) return;
  opstat_commit_(
      thread, opstat_next_marker_(thread),
      opstat_word_(OPSTAT_MARK_COST, 0, 16, (ns < most_ns ? (uint32_t)ns : most_ns) << 2 | kind),
      opstat_ticks_(thread));
}

static inline void opstat_wake_daemon_(struct opstat_link_* link) {
  char bell = 0;
  if (__atomic_load_n(&link->session->parked, __ATOMIC_RELAXED) &&
      __atomic_exchange_n(&link->session->parked, 0, __ATOMIC_RELAXED) &&
      opstat_lock_(&link->lock, 0)) {
    opstat_send_(opstat_find_process_(), &bell, 1);
    opstat_unlock_(&link->lock);
  }
}

static inline uint32_t opstat_at_most_16_bits_(uint32_t n) { return n < 0xffff ? n : 0xffff; }

OPSTAT_SLOW_ void opstat_grow_ring_(struct opstat_thread_* thread, uint32_t size) {
  const size_t before = opstat_ring_bytes_(thread);
  const size_t added = (size_t)size + OPSTAT_MAX_MARKER_BYTES;
  const size_t area = (size_t)(thread->markers - (char*)thread->ring);
  char* moved = NULL;
  if (!thread->next_flags) opstat_write_(thread, OPSTAT_MARK_READING, 0, 0);
  moved = opstat_map_more_(thread->ring, before, before + added);
  if (!moved) {
    thread->declined_bytes = size;
    return;
  }
  thread->ring = (struct opstat_ring*)(void*)moved;
  thread->markers = moved + area;
  opstat_advise_(moved + before / OPSTAT_PAGE_ * OPSTAT_PAGE_, before % OPSTAT_PAGE_ + added,
                 OPSTAT_MADV_POPULATE_WRITE_);
  opstat_note_(thread, OPSTAT_MARK_GROWN, size);
  thread->markers = moved + before;
  thread->mask = size - 1;
}

static inline void opstat_begin_gap_(struct opstat_thread_* thread) {
  opstat_write_(thread, OPSTAT_MARK_GAP, 0, 0);
  opstat_set_limit_(thread, 0);
  thread->gap_ended = thread->gap_open = 0;
  thread->dropping = 1;
}

/* The daemon's offer, or for a ring that is half full, a size that it may take unasked. */
static inline uint32_t opstat_wanted_bytes_(const struct opstat_thread_* thread) {
  const uint64_t size = thread->mask + 1;
  if (thread->head - __atomic_load_n(&thread->ring->tail, __ATOMIC_RELAXED) > size / 2) {
    const uint32_t spare = __atomic_load_n(&thread->ring->spare_bytes, __ATOMIC_RELAXED);
    if (spare > size) return spare;
    if (opstat_has_pooled_ring_(thread) &&
        8 * size <= __atomic_load_n(&thread->link->session->most_pooled_bytes, __ATOMIC_RELAXED))
      return (uint32_t)(8 * size);
  }
  return __atomic_load_n(&thread->ring->wanted_bytes, __ATOMIC_RELAXED);
}

/* Looks at the daemon's progress and wishes, and moves the limits on. Returns 0 if markers must be
 * dropped. */
static inline int opstat_make_room_(struct opstat_thread_* thread) {
  const uint32_t wanted = opstat_wanted_bytes_(thread);
  uint64_t size = 0;
  uint64_t used = 0;
  if (thread->skipping) return 0;
  if (wanted > thread->mask + 1 && wanted != thread->declined_bytes)
    opstat_grow_ring_(thread, wanted);
  if (opstat_is_stale_(thread)) thread->checked = 0;
  size = thread->mask + 1;
  /* Acquire: pairs with the daemon's release in RingReader::read_some, after it has copied them. */
  used = thread->head - __atomic_load_n(&thread->ring->tail, __ATOMIC_ACQUIRE);
  if (used >= size / 8) opstat_wake_daemon_(thread->link);
  if (thread->dropping) {
    if (used > size / 2) return 0; /* few long gaps spoil fewer calls than many short ones */
    thread->dropping = 0;
    opstat_write_(thread, OPSTAT_MARK_RESUME,
                  opstat_at_most_16_bits_(thread->gap_ended) << 16 |
                      opstat_at_most_16_bits_(thread->gap_open),
                  0);
    opstat_note_(thread, OPSTAT_MARK_PHASE, thread->phase);
  } else if (used > size - size / 8) {
    opstat_begin_gap_(thread);
    return 0;
  }
  /* A step of a 32nd always leaves room for the few markers that cross the limit. */
  opstat_set_limit_(thread, thread->head + size / 32);
  return 1;
}

static inline void opstat_lose_call_(struct opstat_thread_* thread) {
  struct opstat_ring* ring = thread->ring;
  if (thread->skipping) return;
  if (ring) {
    __atomic_store_n(&ring->lost_calls, ring->lost_calls + 1, __ATOMIC_RELAXED);
  } else if (thread->ringless_second) {
    opstat_count_lost_(thread->link, 1);
  }
}

static inline void opstat_drop_(struct opstat_thread_* thread, uint32_t kind, int step) {
  if ((kind == OPSTAT_MARK_END || kind == OPSTAT_MARK_END_AS) && thread->depth) {
    opstat_lose_call_(thread);
  }
  if (!thread->ring) return;
  if (step > 0) {
    ++thread->gap_open;
  } else if (step < 0 && thread->gap_open) {
    --thread->gap_open;
  } else if (step < 0 && thread->depth) {
    ++thread->gap_ended;
  }
}

static __attribute__((noinline)) void opstat_mark_slowly_(uint32_t kind, uint32_t argument,
                                                          int step);

/* The marker of a thread with one group. Its instructions before and after the reading are the same
 * every time, so the daemon can take them out exactly. Anything rarer stands between two readings.
 */
OPSTAT_SLOW_ void opstat_mark_counted_(struct opstat_thread_* thread, uint32_t kind_and_flags,
                                       uint32_t argument, int step) {
  const struct opstat_group_* group = thread->counters.only;
  uint64_t* words = opstat_next_marker_(thread);
  const uint64_t before = opstat_cpu_ticks_();
  uint32_t read = (OPSTAT_HAS_READING | OPSTAT_STALE_TIMES) << 8;
  uint64_t after = 0;
  uint64_t word = 0;
  if (!OPSTAT_LIKELY_(group->pages && opstat_read_by_register_(group, words + 2))) {
    read = (uint32_t)opstat_read_by_syscall_(group, words + 2,
                                             opstat_check_is_due_(thread, before, 0)) *
               OPSTAT_HAS_READING
           << 8;
  }
  after = opstat_cpu_ticks_();
  word = (uint64_t)argument << 32 | thread->one_group | kind_and_flags | read;
  if (OPSTAT_LIKELY_(read && thread->head < thread->limit &&
                     !opstat_check_is_due_(thread, before, step))) {
    opstat_commit_(thread, words, word, step < 0 ? before : after);
    opstat_step_(thread, step);
    return;
  }
  if (read) {
    opstat_commit_(thread, words, (word & 0xffffff00U) | OPSTAT_MARK_READING, before);
    thread->next_flags = OPSTAT_AFTER_OWN_WORK;
  } else {
    opstat_stop_reading_(thread);
  }
  opstat_mark_slowly_((uint8_t)kind_and_flags, argument, step);
}

OPSTAT_FAST_ void opstat_mark_(uint32_t kind, uint32_t argument, int step) {
  struct opstat_thread_* thread = opstat_this_thread_;
  if (OPSTAT_LIKELY_(thread)) {
    if (OPSTAT_LIKELY_(thread->head < thread->plain_limit)) {
      const uint64_t now = opstat_cpu_ticks_();
      if (OPSTAT_LIKELY_(step < 0 || !opstat_check_is_due_(thread, now, step))) {
        opstat_commit_(thread, opstat_next_marker_(thread), opstat_word_(kind, 0, 16, argument),
                       now);
        opstat_step_(thread, step);
        return;
      }
    } else if (thread->one_group) {
      opstat_mark_counted_(thread, kind, argument, step);
      return;
    } else if (thread->idle_second && (step < 0 || thread->idle_second == opstat_second_())) {
      opstat_step_(thread, step);
      return;
    }
  }
  opstat_mark_slowly_(kind, argument, step);
}

/* A trial marker, compiled as the program's own are. */
OPSTAT_FAST_ void opstat_trial_(uint32_t op, int step) {
#if defined(__aarch64__) && defined(__OPTIMIZE__)
  /* In a run of markers the compiler works the thread's address out once; elsewhere, each time. */
  __asm__ volatile("nop\n nop\n nop");
#endif
  if (op) opstat_mark_(OPSTAT_MARK_TRIAL, op, step);
}

/* Empty calls, from which the daemon learns what a marker itself counts. Like any marker, they may
 * leave the thread with another ring, or with none. */
OPSTAT_SLOW_ void opstat_run_trials_(void) {
  volatile uint32_t op = 1; /* fetched and tested for each marker, as a handle is */
  int i = 0;
  for (i = 0; i < 4; ++i) {
    opstat_trial_(op, 1);
    opstat_trial_(op, -1);
    opstat_trial_(op, 1);
    opstat_trial_(op, -1);
  }
}

static inline void opstat_start_ring_(struct opstat_thread_* thread, uint64_t asked_ns) {
  const uint32_t wishes = __atomic_load_n(&thread->link->session->new_threads, __ATOMIC_RELAXED);
  if (!thread->head)
    opstat_advise_(thread->ring, opstat_ring_bytes_(thread), OPSTAT_MADV_POPULATE_WRITE_);
  thread->next_flags = thread->usages_left = 0;
  if (opstat_has_pooled_ring_(thread)) opstat_write_(thread, OPSTAT_MARK_OWNER, thread->tid, 0);
  if (wishes & OPSTAT_KEEP_ACCOUNTS) thread->usages_left = OPSTAT_ACCOUNTS_;
  opstat_write_(thread, OPSTAT_MARK_START, thread->depth, 0);
  opstat_note_(thread, OPSTAT_MARK_PHASE, thread->phase);
  opstat_put_check_off_(thread, 0, 0);
  opstat_make_room_(thread);
  opstat_run_trials_();
  if (!thread->ring) return;
  if (opstat_has_pooled_ring_(thread) && wishes & OPSTAT_REPORT_USAGE) thread->usages_left = 16384;
  opstat_write_cost_(thread, OPSTAT_COST_ATTACH, opstat_kernel_ns_() - asked_ns);
  opstat_note_(thread, OPSTAT_MARK_READING, 0);
  thread->next_flags = thread->counters.readable ? (uint32_t)OPSTAT_AFTER_OWN_WORK : 0;
}

/* Switches the counters to those of one turn, so that none of them is multiplexed. */
OPSTAT_SLOW_ void opstat_take_turn_(struct opstat_thread_* thread, uint32_t turn) {
  struct opstat_counters_* counters = &thread->counters;
  if (!counters->readable || turn > counters->turns || !opstat_make_room_(thread)) return;
  opstat_write_(thread, OPSTAT_MARK_READING, 0, 0);
  opstat_enable_turn_(counters, turn);
  opstat_set_limit_(thread, thread->limit);
  opstat_note_(thread, OPSTAT_MARK_READING, 0);
  if (counters->turns_tried >> turn & 1) return;
  counters->turns_tried |= 1U << turn;
  opstat_run_trials_();
  if (thread->ring) opstat_note_(thread, OPSTAT_MARK_READING, 0);
}

static __attribute__((noinline)) void opstat_mark_slowly_(uint32_t kind, uint32_t argument,
                                                          int step) {
  struct opstat_thread_* thread = opstat_find_thread_();
  const struct opstat_process_* process = opstat_find_process_();
  int due = 0;
  if (!thread) return;
  if (process->hook) {
    if (!thread->tid) {
      thread->tid = (uint32_t)opstat_syscall_(SYS_gettid, 0, 0, 0, 0, 0);
      process->hook(OPSTAT_MARK_START, 0);
      opstat_run_trials_();
      process->hook(OPSTAT_MARK_READING, 0);
    }
    opstat_step_(thread, step);
    process->hook(kind, argument);
    return;
  }
  if (thread->ring) {
    due =
        step >= 0 && !thread->skipping && opstat_check_is_due_(thread, opstat_ticks_(thread), step);
  } else {
    due = (step >= 0 || !thread->depth) && thread->ringless_second != opstat_second_();
  }
  if (due) {
    const uint64_t now_ns = opstat_kernel_ns_();
    const int helps = kind == OPSTAT_MARK_HELP_BEGIN || kind == OPSTAT_MARK_HELP_OP_BEGIN;
    if (opstat_check_thread_(thread, helps, now_ns)) opstat_start_ring_(thread, now_ns);
  }
  if (thread->head >= thread->limit && !(thread->ring && opstat_make_room_(thread))) {
    opstat_drop_(thread, kind, step);
    opstat_step_(thread, step);
  } else if (thread->one_group) {
    const uint32_t flags = thread->next_flags;
    thread->next_flags = 0;
    opstat_mark_counted_(thread, kind | flags << 8, argument, step);
  } else {
    opstat_write_(thread, kind, argument, step);
  }
}

#endif
