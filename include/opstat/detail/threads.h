/* Gives a thread its state, its ring and its counters, and takes them back when it has ended. */
#ifndef OPSTAT_DETAIL_THREADS_H
#define OPSTAT_DETAIL_THREADS_H

#include "counters.h"
#include "link.h"

enum { OPSTAT_ATTACH_WAIT_NS_ = 500000000 };

#ifdef __cplusplus
extern "C" {
#endif
/* Each executable and library caches here what the process's thread key holds. */
extern __thread struct opstat_thread_* opstat_this_thread_;
__attribute__((weak, visibility("hidden"))) __thread struct opstat_thread_* opstat_this_thread_;
#ifdef __cplusplus
}
#endif

OPSTAT_SLOW_ struct opstat_thread_* opstat_locate_thread_(void) {
  struct opstat_process_* process = opstat_find_process_();
  struct opstat_thread_* thread = NULL;
  if (!process) return NULL;
  thread = (struct opstat_thread_*)pthread_getspecific(process->thread_key);
  if (!thread) {
    const int saved = errno;
    thread = (struct opstat_thread_*)opstat_map_private_(OPSTAT_THREAD_BYTES_);
    if (!thread) return NULL;
    opstat_advise_(thread, OPSTAT_THREAD_BYTES_, OPSTAT_MADV_WIPEONFORK_);
    pthread_setspecific(process->thread_key, thread);
    errno = saved;
  }
  thread->link = process->link;
  opstat_this_thread_ = thread;
  return thread;
}

static inline struct opstat_thread_* opstat_find_thread_(void) {
  struct opstat_thread_* thread = opstat_this_thread_;
  return OPSTAT_LIKELY_(thread && thread->link) ? thread : opstat_locate_thread_();
}

OPSTAT_FAST_ uint64_t opstat_ticks_(const struct opstat_thread_* thread) {
  return thread->clock == OPSTAT_CLOCK_CPU ? opstat_cpu_ticks_() : opstat_kernel_ns_();
}

/* The faster ways of marking get the limit too, where they apply. */
static inline void opstat_set_limit_(struct opstat_thread_* thread, uint64_t limit) {
  const uint64_t fast_limit = thread->clock == OPSTAT_CLOCK_CPU ? limit : 0;
  const struct opstat_group_* only = thread->counters.only;
  thread->limit = limit;
  thread->plain_limit = thread->counters.readable || thread->usages_left ? 0 : fast_limit;
  thread->one_group = only && fast_limit ? thread->counters.turn << OPSTAT_TURN_SHIFT << 8 |
                                               (32 + 8 * only->counters) << 16
                                         : 0;
}

static inline int opstat_is_stale_(const struct opstat_thread_* thread) {
  const uint32_t stale = __atomic_load_n(&thread->ring->stale, __ATOMIC_RELAXED);
  return opstat_has_pooled_ring_(thread) ? stale == thread->tid : stale != 0;
}

/* The caller holds the link's lock, here and in the next three. */
static inline void opstat_detach_thread_(struct opstat_thread_* thread) {
  if (thread->ring) munmap(thread->ring, opstat_ring_bytes_(thread));
  thread->ring = NULL;
  thread->usages_left = 0;
  opstat_close_counters_(&thread->counters);
}

/* Nothing of ours runs when a thread ends, so the living look for the dead, a few at a time. */
static inline void opstat_sweep_threads_(struct opstat_link_* link,
                                         struct opstat_thread_list_* list, int most) {
  const long pid = list->first ? opstat_syscall_(SYS_getpid, 0, 0, 0, 0, 0) : 0;
  struct opstat_thread_** at = list->next_to_sweep ? list->next_to_sweep : &list->first;
  for (; *at && most > 0; --most) {
    struct opstat_thread_* thread = *at;
    if (opstat_syscall_(SYS_tgkill, pid, thread->tid, 0, 0, 0) != -ESRCH) {
      at = &thread->next;
      continue;
    }
    *at = thread->next;
    if (opstat_keep_ring_(link, thread)) continue;
    opstat_detach_thread_(thread);
    munmap(thread, OPSTAT_THREAD_BYTES_);
  }
  list->next_to_sweep = *at ? at : NULL;
}

static inline void opstat_take_ring_(struct opstat_process_* process, struct opstat_thread_* thread,
                                     struct opstat_reply_* reply) {
  const struct opstat_welcome* welcome = &reply->welcome;
  uint32_t fds = 1;
  uint32_t i = 0;
  if (welcome->status != OPSTAT_ACCEPTED || !reply->fd_count) return;
  thread->ring = (struct opstat_ring*)opstat_map_shared_(
      NULL, OPSTAT_HEADER_BYTES + welcome->bytes + OPSTAT_MAX_MARKER_BYTES, reply->fds[0], 0);
  if (!thread->ring) {
    opstat_say_hello_(process, OPSTAT_HELLO_RINGLESS, thread->tid, OPSTAT_CANNOT_MAP);
    return;
  }
  thread->markers = (char*)thread->ring + OPSTAT_HEADER_BYTES;
  thread->mask = welcome->bytes - 1;
  thread->head = 0;
  thread->dropping = thread->skipping = thread->declined_bytes = 0;
  thread->clock = welcome->clock;
  thread->period = welcome->ticks_per_second;
  for (i = 0; i < welcome->group_count && i < OPSTAT_MAX_GROUPS; ++i) {
    fds += welcome->groups[i].counters;
  }
  if (welcome->group_count) {
    uint32_t read_by = OPSTAT_READ_NO_DESCRIPTOR;
    if (reply->fd_count == fds && fds <= 1 + OPSTAT_MAX_COUNTERS && i == welcome->group_count) {
      read_by = opstat_open_counters_(&thread->counters, welcome, reply->fds + 1);
      reply->fd_count = 1;
    }
    __atomic_store_n(&thread->ring->read_by, read_by, __ATOMIC_RELAXED);
  }
}

static inline void opstat_attach_thread_(struct opstat_process_* process,
                                         struct opstat_thread_* thread, uint64_t deadline) {
  struct opstat_reply_ reply;
  if (process->link->unanswered) { /* the daemon is behind: do not wait for it again */
    if (!thread->ringless_second)
      opstat_say_hello_(process, OPSTAT_HELLO_RINGLESS, thread->tid, OPSTAT_DAEMON_IS_SLOW);
  } else if (opstat_say_hello_(process, OPSTAT_HELLO_THREAD, thread->tid, 0) &&
             opstat_receive_(process, &reply, deadline)) {
    opstat_take_ring_(process, thread, &reply);
    opstat_close_reply_(&reply);
  }
}

static inline void opstat_make_check_due_(struct opstat_thread_* thread) {
  __atomic_store_n(&thread->checked, 0, __ATOMIC_RELAXED);
  __atomic_store_n(&thread->idle_second, 0, __ATOMIC_RELAXED);
  __atomic_store_n(&thread->ringless_second, 0, __ATOMIC_RELAXED);
}

/* Puts the thread's next check off for a second, unless a window has opened or closed since its
 * latest check began. It needs no lock. */
static inline void opstat_put_check_off_(struct opstat_thread_* thread, int64_t idle_second,
                                         int64_t ringless_second) {
  __atomic_store_n(&thread->idle_second, idle_second, __ATOMIC_RELAXED);
  __atomic_store_n(&thread->ringless_second, ringless_second, __ATOMIC_RELAXED);
  if (thread->ring) __atomic_store_n(&thread->checked, opstat_ticks_(thread), __ATOMIC_RELAXED);
  /* Pairs with the addition in opstat_make_checks_due_: either this sees that addition, or the
   * zeros that follow it come after the stores above. */
  if (__atomic_fetch_add(&thread->link->summonses, 0, __ATOMIC_ACQ_REL) != thread->summonses)
    opstat_make_check_due_(thread);
}

/* A thread that has a ring does not wait behind another's handshake, nor does one that retries. But
 * in a window, a ring from an earlier link would swallow its markers. */
static inline int opstat_waits_for_link_(const struct opstat_thread_* thread) {
  const struct opstat_link_* link = thread->link;
  if (!thread->ring) return !thread->ringless_second;
  return __atomic_load_n(&link->in_window, __ATOMIC_RELAXED) &&
         thread->generation != __atomic_load_n(&link->generation, __ATOMIC_RELAXED);
}

/* Runs at a thread's first marker and then once a second. Returns 1 if the thread has a new ring.
 */
OPSTAT_SLOW_ int opstat_check_thread_(struct opstat_thread_* thread, int helps, uint64_t now_ns) {
  struct opstat_process_* process = opstat_find_process_();
  struct opstat_link_* link = thread->link;
  const uint64_t deadline = now_ns + OPSTAT_ATTACH_WAIT_NS_;
  const int64_t second = opstat_second_();
  const uint32_t summonses = __atomic_load_n(&link->summonses, __ATOMIC_RELAXED);
  /* Whoever opens or closes a window may still hold the lock. */
  const int waits = summonses != thread->summonses || opstat_waits_for_link_(thread);
  int fresh = 0;
  int wanted = 0;
  int asks = 0;
  thread->summonses = summonses;
  if (opstat_lock_(&link->lock, waits ? deadline : 0)) {
    thread->summonses = __atomic_load_n(&link->summonses, __ATOMIC_RELAXED);
    if (!thread->tid || link->checked_second != second) {
      opstat_sweep_threads_(link, &link->threads, thread->tid ? 64 : 8);
      opstat_sweep_threads_(link, &link->older_threads, thread->tid ? 64 : 8);
    }
    link->checked_second = second;
    if (!thread->tid) {
      thread->tid = (uint32_t)opstat_syscall_(SYS_gettid, 0, 0, 0, 0, 0);
      thread->next = link->threads.first;
      link->threads.first = thread;
    }
    /* The thread that makes the link has waited anyway, and is likely to need a large ring. */
    asks = link->state != OPSTAT_LINKED_;
    opstat_check_link_(process, thread->tid, deadline);
    if (!thread->ring || thread->generation != link->generation || opstat_is_stale_(thread)) {
      asks = asks || (thread->ring && thread->generation == link->generation);
      opstat_set_limit_(thread, 0);
      thread->generation = link->generation;
      opstat_detach_thread_(thread);
      if (link->state == OPSTAT_LINKED_ &&
          (asks || !opstat_take_pooled_ring_(process, thread, helps)))
        opstat_attach_thread_(process, thread, deadline);
      fresh = thread->ring != NULL;
    }
    wanted = link->state == OPSTAT_LINKED_ || link->state == OPSTAT_ASKING_;
    opstat_unlock_(&link->lock);
  } else {
    const uint32_t state = __atomic_load_n(&link->state, __ATOMIC_RELAXED);
    wanted = state == OPSTAT_LINKED_ || state == OPSTAT_ASKING_;
  }
  opstat_check_stalls_(&thread->counters);
  opstat_put_check_off_(thread, !thread->ring && !wanted ? second : 0,
                        !thread->ring && wanted ? second : 0);
  return fresh;
}

#endif
