/* Takes a ring from the session's pool, so that a new thread need not wait for the daemon. Callers
 * hold the link's lock. */
#ifndef OPSTAT_DETAIL_POOL_H
#define OPSTAT_DETAIL_POOL_H

#include "state.h"

/* Its inode, since the program may have closed the descriptor and used the number again. */
static inline uint64_t opstat_file_id_(int fd) {
  uint64_t status[18] = {0}; /* a struct stat starts with the device and the inode */
  opstat_syscall_(SYS_fstat, fd, (long)status, 0, 0, 0);
  return status[0] << 40 ^ status[1];
}

static inline int opstat_pool_is_ours_(const struct opstat_process_* process) {
  return process->pool_id && opstat_file_id_(process->pool) == process->pool_id;
}

/* Of its mapping, which ends with the area that is in use. */
static inline size_t opstat_ring_bytes_(const struct opstat_thread_* thread) {
  return (size_t)(thread->markers - (char*)thread->ring) + thread->mask + 1 +
         OPSTAT_MAX_MARKER_BYTES;
}

static inline void opstat_close_pool_(struct opstat_process_* process) {
  struct opstat_link_* link = process->link;
  if (opstat_pool_is_ours_(process)) opstat_close_(process->pool);
  process->pool_id = 0;
  link->pool_generation = 0;
  while (link->spare_rings) {
    struct opstat_thread_* ended = link->spare_rings;
    link->spare_rings = ended->next;
    munmap(ended->ring, opstat_ring_bytes_(ended));
    munmap(ended, OPSTAT_THREAD_BYTES_);
  }
}

static inline int opstat_has_pool_(const struct opstat_link_* link) {
  return link->state == OPSTAT_LINKED_ && link->pool_generation == link->generation;
}

static inline int opstat_has_pooled_ring_(const struct opstat_thread_* thread) {
  return thread->ring && thread->ring->is_pooled;
}

/* Returns 1 if it has kept the ended thread's state, for another to go on in its ring. */
static inline int opstat_keep_ring_(struct opstat_link_* link, struct opstat_thread_* ended) {
  if (!opstat_has_pooled_ring_(ended) || ended->generation != link->generation ||
      !opstat_has_pool_(link)) {
    return 0;
  }
  ended->next = link->spare_rings;
  link->spare_rings = ended;
  return 1;
}

static inline int opstat_reuse_ring_(struct opstat_link_* link, struct opstat_thread_* thread) {
  struct opstat_thread_** at = &link->spare_rings;
  for (; *at; at = &(*at)->next) {
    struct opstat_thread_* ended = *at;
    const uint64_t used = ended->head - __atomic_load_n(&ended->ring->tail, __ATOMIC_ACQUIRE);
    if (used > (ended->mask + 1) / 4 * 3 - OPSTAT_MAX_MARKER_BYTES) continue;
    thread->ring = ended->ring;
    thread->markers = ended->markers;
    thread->mask = ended->mask;
    thread->head = ended->head;
    *at = ended->next;
    munmap(ended, OPSTAT_THREAD_BYTES_);
    return 1;
  }
  return 0;
}

static inline int opstat_map_pooled_ring_(struct opstat_process_* process,
                                          struct opstat_thread_* thread) {
  struct opstat_session* session = process->link->session;
  const uint32_t taken = process->link->rings_taken;
  if (taken >= __atomic_load_n(&session->most_pooled_rings, __ATOMIC_RELAXED) ||
      !opstat_pool_is_ours_(process)) {
    return 0;
  }
  thread->ring = (struct opstat_ring*)opstat_map_shared_(
      NULL, OPSTAT_HEADER_BYTES + OPSTAT_POOLED_FIRST_BYTES + OPSTAT_MAX_MARKER_BYTES,
      process->pool, (uint64_t)taken * OPSTAT_POOL_STRIDE);
  if (!thread->ring) return 0;
  thread->ring->is_pooled = 1;
  thread->markers = (char*)thread->ring + OPSTAT_HEADER_BYTES;
  thread->mask = OPSTAT_POOLED_FIRST_BYTES - 1;
  thread->head = 0;
  __atomic_store_n(&session->rings_taken, ++process->link->rings_taken, __ATOMIC_RELAXED);
  return 1;
}

/* Returns 0 if the thread must ask the daemon for a ring. `helps` is whether its first marker does.
 */
static inline int opstat_take_pooled_ring_(struct opstat_process_* process,
                                           struct opstat_thread_* thread, int helps) {
  struct opstat_link_* link = process->link;
  const uint32_t waits = helps ? OPSTAT_HELPERS_ASK : OPSTAT_CALLERS_ASK;
  if (!opstat_has_pool_(link) ||
      __atomic_load_n(&link->session->new_threads, __ATOMIC_RELAXED) & waits ||
      !(opstat_reuse_ring_(link, thread) || opstat_map_pooled_ring_(process, thread))) {
    return 0;
  }
  thread->dropping = thread->skipping = thread->declined_bytes = 0;
  thread->clock = link->clock;
  thread->period = link->ticks_per_second;
  return 1;
}

#endif
