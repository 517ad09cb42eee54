/* Writes markers into the thread's ring, or drops and counts them. */
#ifndef OPSTAT_DETAIL_MARKERS_H
#define OPSTAT_DETAIL_MARKERS_H

#include "threads.h"

/* In all of these, `step` is 1 for a marker that opens a call, -1 for one that ends it, else 0. */
OPSTAT_FAST_ void opstat_step_(struct opstat_thread_* thread, int step) {
  if (step > 0) ++thread->depth;
  if (step < 0 && thread->depth) --thread->depth;
}

/* Only before a call does a marker stop to check the link, so that the call does not pay for it. */
OPSTAT_FAST_ int opstat_check_is_due_(const struct opstat_thread_* thread, uint64_t now, int step) {
  return step >= 0 && now - thread->checked >= thread->period;
}

OPSTAT_FAST_ uint64_t* opstat_next_marker_(const struct opstat_thread_* thread) {
  return (uint64_t*)(void*)(thread->markers + (thread->head & thread->mask));
}

/* Fills in a struct opstat_marker as two words, and hands it to the daemon. */
OPSTAT_FAST_ void opstat_commit_(struct opstat_thread_* thread, uint32_t kind_and_flags,
                                 uint32_t bytes, uint32_t argument, uint64_t ticks) {
  uint64_t* words = opstat_next_marker_(thread);
  const uint64_t head = thread->head + bytes;
  words[0] = kind_and_flags | bytes << 16 | (uint64_t)argument << 32;
  words[1] = ticks;
  thread->head = head;
  /* Release: pairs with the daemon's acquire in RingReader::drain. */
  __atomic_store_n(&thread->ring->head, head, __ATOMIC_RELEASE);
}

/* Reads the counters into the next marker. The first word lands where its timestamp will go. */
OPSTAT_FAST_ int opstat_take_reading_(struct opstat_thread_* thread) {
  struct opstat_group_* group = &thread->group;
  uint64_t* reading = opstat_next_marker_(thread) + 1;
  if (!group->counters) return 0;
  if (group->by_register && opstat_read_by_register_(group, reading)) return 1;
  if (opstat_read_by_syscall_(group, reading)) return 1;
  group->counters = 0; /* the descriptor may no longer be ours */
  __atomic_store_n(&thread->ring->read_by, OPSTAT_READ_FAILED, __ATOMIC_RELAXED);
  return 0;
}

/* The reading stands outside the call's timestamps, so that its wall time leaves the reading out.
 */
OPSTAT_SLOW_ void opstat_write_(struct opstat_thread_* thread, uint32_t kind, uint32_t argument,
                                int step) {
  const uint64_t before = step < 0 ? opstat_ticks_(thread) : 0;
  const int read = opstat_take_reading_(thread);
  opstat_commit_(thread, read ? kind | OPSTAT_HAS_READING << 8 : kind,
                 read ? 32 + 8 * thread->group.counters : 16, argument,
                 step < 0 ? before : opstat_ticks_(thread));
}

static inline void opstat_start_ring_(struct opstat_thread_* thread) {
  uint64_t least = UINT32_MAX;
  int round = 0;
  int i = 0;
  opstat_advise_(thread->ring, opstat_ring_bytes_(thread->mask + 1), OPSTAT_MADV_POPULATE_WRITE_);
  for (round = 0; round < 3; ++round) {
    const uint64_t before = opstat_ticks_(thread);
    uint64_t after = before;
    for (i = 0; i < 4; ++i) {
      opstat_take_reading_(thread);
      after = opstat_ticks_(thread);
    }
    if ((after - before) / 4 < least) least = (after - before) / 4;
  }
  __atomic_store_n(&thread->ring->marker_ticks, (uint32_t)least, __ATOMIC_RELAXED);
  opstat_write_(thread, OPSTAT_MARK_START, thread->depth, 0);
  opstat_write_(thread, OPSTAT_MARK_PHASE, thread->phase, 0);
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

/* Looks at the daemon's progress and moves the limits on. Returns 0 if markers must be dropped. */
static inline int opstat_make_room_(struct opstat_thread_* thread) {
  const uint64_t size = thread->mask + 1;
  /* Acquire: pairs with the daemon's release in RingReader::drain, after it has copied them. */
  const uint64_t used = thread->head - __atomic_load_n(&thread->ring->tail, __ATOMIC_ACQUIRE);
  if (used >= size / 8) opstat_wake_daemon_(thread->link);
  if (thread->dropping) {
    if (used > size / 2) return 0; /* few long gaps spoil fewer calls than many short ones */
    thread->dropping = 0;
    opstat_write_(thread, OPSTAT_MARK_RESUME,
                  opstat_at_most_16_bits_(thread->gap_ended) << 16 |
                      opstat_at_most_16_bits_(thread->gap_open),
                  0);
    opstat_write_(thread, OPSTAT_MARK_PHASE, thread->phase, 0);
  } else if (used > size - size / 16) {
    opstat_write_(thread, OPSTAT_MARK_GAP, 0, -1);
    thread->limit = thread->plain_limit = 0;
    thread->gap_ended = thread->gap_open = 0;
    thread->dropping = 1;
    return 0;
  }
  /* A step of a 32nd always leaves room for the marker that crosses the limit, and for a GAP. */
  thread->limit = thread->head + size / 32;
  thread->plain_limit =
      thread->clock == OPSTAT_CLOCK_CPU && !thread->group.counters ? thread->limit : 0;
  return 1;
}

static inline void opstat_drop_(struct opstat_thread_* thread, uint32_t kind, int step) {
  struct opstat_ring* ring = thread->ring;
  const int ends_call = kind == OPSTAT_MARK_END && thread->depth;
  if (!ring) {
    if (ends_call && thread->ringless_second) opstat_count_lost_(thread->link, 1);
    return;
  }
  if (ends_call) __atomic_store_n(&ring->lost_calls, ring->lost_calls + 1, __ATOMIC_RELAXED);
  if (step > 0) {
    ++thread->gap_open;
  } else if (step < 0 && thread->gap_open) {
    --thread->gap_open;
  } else if (step < 0 && thread->depth) {
    ++thread->gap_ended;
  }
}

OPSTAT_SLOW_ void opstat_mark_slowly_(uint32_t kind, uint32_t argument, int step) {
  struct opstat_thread_* thread = opstat_find_thread_();
  int due = 0;
  if (!thread) return;
  if (thread->ring) {
    due = step >= 0 && opstat_check_is_due_(thread, opstat_ticks_(thread), step);
  } else {
    due = (step >= 0 || !thread->depth) && thread->ringless_second != time(NULL);
  }
  if (due && opstat_check_thread_(thread)) opstat_start_ring_(thread);
  if (thread->head < thread->limit || (thread->ring && opstat_make_room_(thread))) {
    opstat_write_(thread, kind, argument, step);
  } else {
    opstat_drop_(thread, kind, step);
  }
  opstat_step_(thread, step);
}

OPSTAT_FAST_ void opstat_mark_(uint32_t kind, uint32_t argument, int step) {
  struct opstat_thread_* thread = opstat_this_thread_;
  if (OPSTAT_LIKELY_(thread)) {
    if (OPSTAT_LIKELY_(thread->head < thread->plain_limit)) {
      const uint64_t now = opstat_cpu_ticks_();
      if (OPSTAT_LIKELY_(!opstat_check_is_due_(thread, now, step))) {
        opstat_commit_(thread, kind, sizeof(struct opstat_marker), argument, now);
        opstat_step_(thread, step);
        return;
      }
    } else if (thread->idle_second && (step < 0 || thread->idle_second == time(NULL))) {
      opstat_step_(thread, step);
      return;
    }
  }
  opstat_mark_slowly_(kind, argument, step);
}

#endif
