/* The functions of opstat.h, in terms of the catalog and the markers. */
#ifndef OPSTAT_DETAIL_ENABLED_H
#define OPSTAT_DETAIL_ENABLED_H

/* This is C, also when a strict C++ build includes it. */
#pragma GCC diagnostic push
#ifdef __cplusplus
#pragma GCC diagnostic ignored "-Wold-style-cast"
#pragma GCC diagnostic ignored "-Wzero-as-null-pointer-constant"
#endif

#include "catalog.h"
#include "markers.h"

static inline opstat_op opstat_define(const char* name, const char* type) {
  return opstat_intern_text_(OPSTAT_ENTRY_OP, 0, name, type);
}

static inline void opstat_detail(opstat_op op, const char* key, const char* value) {
  if (op) opstat_intern_text_(OPSTAT_ENTRY_DETAIL, op, key, value);
}

/* The first work of an op goes into the catalog. Once another has been stated, a second entry says
 * that it varies, and from then on each goes into the ring, so that the catalog does not grow.
 * Returns the op's first entry in that case. A simulation has no rings. */
static inline struct opstat_entry* opstat_varying_work_(const struct opstat_key_* key) {
  struct opstat_process_* process = opstat_find_process_();
  const struct opstat_key_ varies = {OPSTAT_ENTRY_WORK, key->parent, "varies", "", 6, 0};
  struct opstat_entry* entry = NULL;
  uint32_t* from = NULL;
  if (!process || process->hook) return NULL;
  from = opstat_bucket_(process, key);
  entry = opstat_find_entry_(process, key, &from);
  from = opstat_bucket_(process, &varies);
  if (!entry || opstat_find_entry_(process, &varies, &from)) return entry;
  if (opstat_same_second_(entry, key)) return NULL;
  opstat_intern_(&varies);
  return entry;
}

static inline void opstat_work(opstat_op op, uint64_t flops, uint64_t bytes) {
  const uint64_t work[2] = {flops, bytes};
  const struct opstat_key_ key = {OPSTAT_ENTRY_WORK, op, "", (const char*)work, 0, sizeof work};
  struct opstat_entry* entry = op ? opstat_varying_work_(&key) : NULL;
  struct opstat_thread_* thread = entry ? opstat_find_thread_() : NULL;
  uint64_t* words = NULL;
  if (op && !entry) opstat_intern_(&key);
  if (!thread) return;
  words = (uint64_t*)(void*)(entry + 1); /* a daemon that comes later starts from these */
  __atomic_store_n(&words[0], flops, __ATOMIC_RELAXED);
  __atomic_store_n(&words[1], bytes, __ATOMIC_RELAXED);
  /* This marker attaches, or makes room. */
  if (thread->head >= thread->limit) opstat_mark_(OPSTAT_MARK_READING, 0, 0);
  if (!thread->ring || thread->dropping) return;
  words = opstat_next_marker_(thread);
  words[2] = flops;
  words[3] = bytes;
  opstat_commit_(thread, words, opstat_word_(OPSTAT_MARK_WORK, 0, 32, op), opstat_ticks_(thread));
}

static inline void opstat_phase(const char* name) {
  struct opstat_thread_* thread = opstat_find_thread_();
  if (!thread) return;
  thread->phase = name && *name ? opstat_intern_text_(OPSTAT_ENTRY_PHASE, 0, name, "") : 0;
  opstat_mark_(OPSTAT_MARK_PHASE, thread->phase, 0);
}

static inline void opstat_request(const char* id) {
  struct opstat_thread_* thread = opstat_find_thread_();
  const size_t bytes = id ? strlen(id) : 0;
  if (!thread) return;
  thread->request_bytes = bytes < sizeof thread->request ? bytes : sizeof thread->request;
  if (bytes) memcpy(thread->request, id, thread->request_bytes);
}

/* Each inference takes the id into the ring, so that neither side keeps a list of ids. The marker
 * before this one has attached the thread and made room. */
static inline void opstat_write_request_(struct opstat_thread_* thread) {
  const uint32_t bytes = (uint32_t)thread->request_bytes;
  uint64_t* words = NULL;
  if (!bytes || !thread->ring || thread->dropping) return;
  words = opstat_next_marker_(thread);
  memcpy(words + 2, thread->request, bytes);
  opstat_commit_(thread, words, opstat_word_(OPSTAT_MARK_REQUEST, 0, (16 + bytes + 7) & ~7U, bytes),
                 opstat_ticks_(thread));
}

static inline void opstat_tokens(uint32_t count) {
  if (count) opstat_mark_(OPSTAT_MARK_TOKENS, count << 1, 0);
}

static inline int opstat_skips_iteration_(struct opstat_thread_* thread) {
  struct opstat_link_* link = thread->link;
  const uint32_t every =
      thread->ring ? __atomic_load_n(&link->session->every, __ATOMIC_RELAXED) : 0;
  if (every < 2 || __atomic_add_fetch(&link->steady_iterations, 1, __ATOMIC_RELAXED) % every == 0)
    return 0;
  if (opstat_make_room_(thread)) opstat_begin_gap_(thread);
  thread->skipping = 1;
  return 1;
}

/* Only for a caller that has found its thread, and so the process. */
static inline void opstat_announce_iteration_(uint32_t kind, uint32_t argument) {
  const struct opstat_process_* process = opstat_find_process_();
  if (process->iteration_hook) process->iteration_hook(kind, argument);
}

static inline void opstat_start_iteration_(struct opstat_thread_* thread, uint32_t kind) {
  struct opstat_link_* link = thread->link;
  uint32_t series = kind & ~(uint32_t)(OPSTAT_OPS_UNMARKED - 1);
  kind -= series;
  if (!__atomic_load_n(&link->iterations, __ATOMIC_RELAXED) &&
      !__atomic_exchange_n(&link->iterations, 1, __ATOMIC_RELAXED)) {
    kind = OPSTAT_ITERATION_FIRST;
    series = 0;
  }
  if (__atomic_load_n(&link->all_steady, __ATOMIC_RELAXED)) kind = OPSTAT_ITERATION_STEADY;
  opstat_announce_iteration_(OPSTAT_MARK_ITERATION_BEGIN, kind);
  thread->skipping = 0;
  if (kind == OPSTAT_ITERATION_STEADY && opstat_skips_iteration_(thread)) return;
  opstat_mark_(OPSTAT_MARK_ITERATION_BEGIN, kind | series, 0);
  opstat_write_request_(thread);
  /* The first has no others to stand in for it, so there the kernel multiplexes all the groups. */
  if (kind != OPSTAT_ITERATION_FIRST && !(series & OPSTAT_OPS_UNMARKED) && thread->counters.turns) {
    opstat_take_turn_(thread, kind == OPSTAT_ITERATION_STEADY
                                  ? 1 + thread->iterations++ % thread->counters.turns
                                  : 0);
    __atomic_store_n(&link->turn, thread->counters.turn, __ATOMIC_RELAXED);
  }
}

static inline void opstat_iteration_begin(void) {
  struct opstat_thread_* thread = opstat_find_thread_();
  if (!thread) return;
  if (thread->in_inference) opstat_iteration_end();
  thread->in_inference = 0;
  opstat_start_iteration_(
      thread, __atomic_load_n(&thread->link->program_iterates, __ATOMIC_RELAXED) ||
                      __atomic_exchange_n(&thread->link->program_iterates, 1, __ATOMIC_RELAXED)
                  ? OPSTAT_ITERATION_STEADY
                  : OPSTAT_ITERATION_PROGRAMS_FIRST);
}

static inline void opstat_iteration_end(void) {
  struct opstat_thread_* thread = opstat_find_thread_();
  if (thread) thread->skipping = 0;
  opstat_mark_(OPSTAT_MARK_ITERATION_END, 0, 0);
  if (thread) opstat_announce_iteration_(OPSTAT_MARK_ITERATION_END, 0);
}

OPSTAT_FAST_ void opstat_begin(opstat_op op) {
  if (op) opstat_mark_(OPSTAT_MARK_BEGIN, op, 1);
}

OPSTAT_FAST_ void opstat_end(opstat_op op) {
  if (op) opstat_mark_(OPSTAT_MARK_END, op, -1);
}

static inline opstat_call opstat_current(void) {
  struct opstat_thread_* thread = opstat_find_thread_();
  uint32_t ticket = 0;
  if (!thread || !thread->depth) return 0;
  if (!thread->idle_second)
    ticket = __atomic_add_fetch(&thread->link->tickets, 1, __ATOMIC_RELAXED);
  if (ticket) opstat_mark_(OPSTAT_MARK_TICKET, ticket, 0);
  /* Never 0: the helpers of a call that the daemon missed must not pass for unmarked workers. */
  return (uint64_t)(1 + thread->counters.turn) << 32 | ticket;
}

OPSTAT_FAST_ void opstat_help_begin(opstat_call call) {
  struct opstat_thread_* thread = opstat_this_thread_;
  const uint32_t turn = (uint32_t)(call >> 32) - 1; /* a helper counts what the caller counts */
  if (!call) return;
  if (thread && thread->counters.turn != turn) opstat_take_turn_(thread, turn);
  opstat_mark_(OPSTAT_MARK_HELP_BEGIN, (uint32_t)call, 1);
}

OPSTAT_FAST_ void opstat_help_end(opstat_call call) {
  if (call) opstat_mark_(OPSTAT_MARK_HELP_END, (uint32_t)call, -1);
}

#pragma GCC diagnostic pop

#endif
