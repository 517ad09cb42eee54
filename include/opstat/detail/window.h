/* A window is a stretch of a running process's life in which it marks for a daemon of its own
 * choice. Only the Python package includes this, for opstat.profile().
 *
 * A thread looks at the link once a second, so opening and closing make each thread's look due.
 * They never take another thread's ring away, since that thread may be writing to it. */
#ifndef OPSTAT_DETAIL_WINDOW_H
#define OPSTAT_DETAIL_WINDOW_H

#include "markers.h"

/* The caller holds the link's lock. */
static inline void opstat_make_checks_due_(struct opstat_link_* link) {
  struct opstat_thread_* const lists[2] = {link->threads.first, link->older_threads.first};
  struct opstat_thread_* thread = NULL;
  int i = 0;
  /* Pairs with the addition of 0 in opstat_put_check_off_. */
  __atomic_fetch_add(&link->summonses, 1, __ATOMIC_ACQ_REL);
  for (i = 0; i < 2; ++i) {
    for (thread = lists[i]; thread; thread = thread->next) opstat_make_check_due_(thread);
  }
}

/* Later daemons do not get the notes that start so, until those are made again. */
static inline void opstat_withdraw_notes_(const char* start) {
  struct opstat_process_* process = opstat_find_process_();
  const size_t bytes = strlen(start);
  uint32_t at = 0;
  if (!process) return;
  opstat_lock_(&process->link->catalog_lock, INT64_MAX);
  while (at < process->catalog_bytes) {
    struct opstat_entry* entry = (struct opstat_entry*)(void*)(process->catalog + at);
    if (entry->kind == OPSTAT_ENTRY_NOTE && entry->first_bytes >= bytes &&
        memcmp(entry + 1, start, bytes) == 0)
      __atomic_store_n(&entry->kind, 0, __ATOMIC_RELAXED); /* a daemon skips an unknown kind */
    at += entry->bytes;
  }
  opstat_unlock_(&process->link->catalog_lock);
}

/* Turns the markers to the daemon in `folder`. With `may_keep`, a link that works is taken to lead
 * there already, and then the result is 1. With `all_steady`, no inference is a first one. */
static inline int opstat_open_window_(const char* folder, int may_keep, int all_steady) {
  struct opstat_process_* process = opstat_find_process_();
  struct opstat_link_* link = process ? process->link : NULL;
  int kept = 0;
  if (!link || strlen(folder) >= sizeof link->folder) return 0;
  opstat_lock_(&link->lock, INT64_MAX);
  if (link->state != OPSTAT_UNLINKED_) opstat_catch_up_(process, 0);
  kept = may_keep && link->state == OPSTAT_LINKED_;
  if (!kept) {
    opstat_unlink_(process);
    memcpy(link->folder, folder, strlen(folder) + 1);
  }
  if (all_steady) {
    __atomic_store_n(&link->iterations, 1, __ATOMIC_RELAXED);
    if (!kept) __atomic_store_n(&link->program_iterates, 0, __ATOMIC_RELAXED);
  }
  __atomic_store_n(&link->all_steady, (uint32_t)all_steady, __ATOMIC_RELAXED);
  __atomic_store_n(&link->in_window, 1, __ATOMIC_RELAXED);
  opstat_make_checks_due_(link);
  opstat_unlock_(&link->lock);
  return kept;
}

/* Gets this thread its ring, with more patience than a marker has. Returns 0 if it gets none. */
static inline int opstat_attach_in_window_(void) {
  const uint64_t deadline = opstat_kernel_ns_() + (uint64_t)20 * OPSTAT_ATTACH_WAIT_NS_;
  struct opstat_thread_* thread = opstat_find_thread_();
  int tries = 0;
  for (tries = 0; thread && tries < 4; ++tries) {
    opstat_mark_(OPSTAT_MARK_READING, 0, 0);
    if (thread->ring) return 1;
    opstat_lock_(&thread->link->lock, INT64_MAX);
    opstat_catch_up_(opstat_find_process_(), deadline);
    opstat_make_checks_due_(thread->link);
    opstat_unlock_(&thread->link->lock);
  }
  return 0;
}

static inline void opstat_close_window_(int keeps_link) {
  struct opstat_process_* process = opstat_find_process_();
  struct opstat_link_* link = process ? process->link : NULL;
  if (!link) return;
  opstat_lock_(&link->lock, INT64_MAX);
  link->folder[0] = 0;
  __atomic_store_n(&link->all_steady, 0, __ATOMIC_RELAXED);
  __atomic_store_n(&link->in_window, 0, __ATOMIC_RELAXED);
  if (!keeps_link) {
    opstat_unlink_(process);
    opstat_make_checks_due_(link);
  }
  opstat_unlock_(&link->lock);
}

/* For when the window's daemon has ended. A pool's worker may never mark again, so this closes the
 * counters of each thread that has not marked since the window closed. Its check is still due, and
 * a marker whose check is due makes sure of a descriptor before it reads. */
static inline void opstat_close_idle_counters_(void) {
  struct opstat_process_* process = opstat_find_process_();
  struct opstat_link_* link = process ? process->link : NULL;
  struct opstat_thread_* thread = NULL;
  uint32_t i = 0;
  if (!link) return;
  opstat_lock_(&link->lock, INT64_MAX);
  for (thread = link->threads.first; thread; thread = thread->next) {
    if (thread->generation == link->generation ||
        __atomic_load_n(&thread->checked, __ATOMIC_RELAXED))
      continue;
    for (i = 0; i < thread->counters.group_count; ++i) {
      struct opstat_group_* group = &thread->counters.groups[i];
      if (!group->id || opstat_event_id_(group->fd) != group->id) continue;
      /* Its mapped page would keep it counting. */
      opstat_syscall_(SYS_ioctl, group->fd, 0x2401 /* PERF_EVENT_IOC_DISABLE */, 0, 0, 0);
      opstat_close_(group->fd);
    }
  }
  opstat_unlock_(&link->lock);
}

#endif
