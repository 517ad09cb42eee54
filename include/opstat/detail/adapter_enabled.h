/* The functions of adapter.h, in terms of the catalog and the markers. */
#ifndef OPSTAT_DETAIL_ADAPTER_ENABLED_H
#define OPSTAT_DETAIL_ADAPTER_ENABLED_H

#pragma GCC diagnostic push
#ifdef __cplusplus
#pragma GCC diagnostic ignored "-Wold-style-cast"
#pragma GCC diagnostic ignored "-Wzero-as-null-pointer-constant"
#endif

static inline void opstat_runtime(const char* name, const char* version) {
  opstat_intern_text_(OPSTAT_ENTRY_RUNTIME, 0, name, version);
}

static inline void opstat_note(const char* sentence) {
  opstat_intern_text_(OPSTAT_ENTRY_NOTE, 0, sentence, "");
}

static inline opstat_op opstat_shaped(opstat_op op, const char* shape) {
  const opstat_op shaped = op ? opstat_intern_text_(OPSTAT_ENTRY_SHAPE, op, shape, "") : 0;
  return shaped ? shaped : op;
}

static inline void opstat_set_work(opstat_op op, const struct opstat_least_work* work) {
  const uint64_t words[6] = {
      work->flops,
      work->weight_bytes + work->kv_cache_bytes + work->activation_bytes + work->other_bytes,
      work->weight_bytes,
      work->kv_cache_bytes,
      work->activation_bytes,
      (uint64_t)work->type};
  const struct opstat_key_ key = {OPSTAT_ENTRY_WORK, op, "", (const char*)words, 0, sizeof words};
  if (op) opstat_intern_(&key);
}

static inline void opstat_set_role(opstat_op op, enum opstat_role role) {
  const char byte = (char)role;
  const struct opstat_key_ key = {OPSTAT_ENTRY_ROLE, op, "", &byte, 0, 1};
  if (op) opstat_intern_(&key);
}

static inline void opstat_set_marked_pool(opstat_op op) {
  if (op) opstat_intern_text_(OPSTAT_ENTRY_MARKED_POOL, op, "", "");
}

static inline void opstat_enter_inference_(uint32_t kind) {
  struct opstat_thread_* thread = opstat_find_thread_();
  if (!thread || thread->inferences++ ||
      __atomic_load_n(&thread->link->program_iterates, __ATOMIC_RELAXED)) {
    return;
  }
  thread->in_inference = 1;
  opstat_start_iteration_(thread, kind);
}

static inline void opstat_inference_begin(int models_first) {
  opstat_enter_inference_(models_first ? OPSTAT_ITERATION_MODELS_FIRST : OPSTAT_ITERATION_STEADY);
}

static inline enum opstat_leave opstat_leave_to_skip(uint32_t* epoch) {
  const struct opstat_thread_* thread = opstat_find_thread_();
  const struct opstat_link_* link = thread ? thread->link : NULL;
  if (!thread || opstat_find_process_()->hook) return OPSTAT_MUST_MARK;
  if (thread->depth || __atomic_load_n(&link->program_iterates, __ATOMIC_RELAXED))
    return OPSTAT_NOT_OUTERMOST;
  if (!__atomic_load_n(&link->iterations, __ATOMIC_RELAXED)) return OPSTAT_MUST_MARK;
  /* Acquire: pairs with the release in opstat_set_state_. */
  if (__atomic_load_n(&link->state, __ATOMIC_ACQUIRE) != OPSTAT_LINKED_)
    return OPSTAT_NOBODY_COUNTS;
  *epoch = __atomic_load_n(&link->session->series_epoch, __ATOMIC_RELAXED);
  return *epoch ? OPSTAT_MAY_SKIP : OPSTAT_MUST_MARK;
}

static inline void opstat_series_inference_begin(uint8_t series, int marked) {
  opstat_enter_inference_(OPSTAT_ITERATION_STEADY | (uint32_t)series << OPSTAT_SERIES_SHIFT |
                          (marked ? 0 : (uint32_t)OPSTAT_OPS_UNMARKED));
}

static inline void opstat_hook_cost(uint64_t inside_ns, uint64_t around_ns) {
  struct opstat_thread_* thread = opstat_find_thread_();
  if (!thread || !thread->ring) return;
  if (thread->head >= thread->limit) opstat_mark_(OPSTAT_MARK_READING, 0, 0); /* makes room */
  opstat_write_cost_(thread, OPSTAT_COST_HOOK, inside_ns);
  opstat_write_cost_(thread, OPSTAT_COST_HOOK_AROUND, around_ns);
}

static inline void opstat_inference_end(void) {
  struct opstat_thread_* thread = opstat_find_thread_();
  if (!thread || !thread->inferences || --thread->inferences || !thread->in_inference) return;
  thread->in_inference = 0;
  opstat_iteration_end();
}

static inline void opstat_expect_unmarked_workers(void) {
  opstat_mark_(OPSTAT_MARK_UNMARKED_WORKERS, 0, 0);
}

static inline void opstat_inference_tokens(uint32_t count) {
  if (count) opstat_mark_(OPSTAT_MARK_TOKENS, count << 1 | 1, 0);
}

static inline int opstat_in_phase(void) {
  const struct opstat_thread_* thread = opstat_find_thread_();
  return thread && thread->phase;
}

static inline int opstat_in_call(void) {
  const struct opstat_thread_* thread = opstat_find_thread_();
  return thread && thread->depth;
}

OPSTAT_FAST_ void opstat_end_as(opstat_op op) {
  if (op) opstat_mark_(OPSTAT_MARK_END_AS, op, -1);
}

static inline void opstat_expect(enum opstat_expected what) {
  opstat_mark_(OPSTAT_MARK_EXPECT, (uint32_t)what, 0);
}

static inline void opstat_begin_earlier(opstat_op op) {
  if (op) opstat_mark_(OPSTAT_MARK_BEGIN_EARLIER, op, 1);
}

static inline void opstat_span(opstat_op op, uint64_t begin_ns, uint64_t end_ns) {
  struct opstat_thread_* thread = opstat_find_thread_();
  struct opstat_timespec_ now = {0, 0};
  uint64_t* words = NULL;
  uint64_t ticks = 0;
  uint64_t now_ns = 0;
  if (!op || !thread) return;
  opstat_mark_(OPSTAT_MARK_READING, 0, 0); /* which attaches, and makes room */
  if (!thread->ring || thread->dropping) {
    opstat_lose_call_(thread);
    return;
  }
  /* As ages, since the daemon may be in another time namespace. */
  opstat_clock_gettime_(1 /* CLOCK_MONOTONIC */, &now);
  ticks = opstat_ticks_(thread);
  now_ns = (uint64_t)(now.seconds * 1000000000 + now.nanoseconds);
  if (end_ns > now_ns) end_ns = now_ns;
  if (begin_ns > end_ns) begin_ns = end_ns;
  words = opstat_next_marker_(thread);
  words[2] = now_ns - begin_ns;
  words[3] = end_ns - begin_ns;
  opstat_commit_(thread, words, opstat_word_(OPSTAT_MARK_SPAN, 0, 32, op), ticks);
}

OPSTAT_FAST_ void opstat_help_op_begin(opstat_op op) {
  struct opstat_thread_* thread = opstat_this_thread_;
  if (!op) return;
  if (thread && thread->counters.turns) { /* a helper counts what the caller counts */
    const uint32_t turn = __atomic_load_n(&thread->link->turn, __ATOMIC_RELAXED);
    if (thread->counters.turn != turn) opstat_take_turn_(thread, turn);
  }
  opstat_mark_(OPSTAT_MARK_HELP_OP_BEGIN, op, 1);
}

OPSTAT_FAST_ void opstat_help_op_end(opstat_op op) {
  if (op) opstat_mark_(OPSTAT_MARK_HELP_END, 0, -1);
}

static inline void opstat_wait_begin(void) {
  if (opstat_in_call()) opstat_mark_(OPSTAT_MARK_WAIT_BEGIN, 0, 0);
}

static inline void opstat_wait_end(void) {
  if (opstat_in_call()) opstat_mark_(OPSTAT_MARK_WAIT_END, 0, 0);
}

static inline void opstat_idle_begin(void) { opstat_mark_(OPSTAT_MARK_IDLE, 0, 0); }
static inline void opstat_idle_end(void) { opstat_mark_(OPSTAT_MARK_READING, 0, 0); }

#pragma GCC diagnostic pop

#endif
