/* The functions of adapter.h, compiled out. */
#ifndef OPSTAT_DETAIL_ADAPTER_DISABLED_H
#define OPSTAT_DETAIL_ADAPTER_DISABLED_H

static inline void opstat_runtime(const char* name, const char* version) {
  (void)name, (void)version;
}
static inline void opstat_note(const char* sentence) { (void)sentence; }
static inline opstat_op opstat_shaped(opstat_op op, const char* shape) {
  (void)shape;
  return op;
}
static inline void opstat_set_work(opstat_op op, const struct opstat_least_work* work) {
  (void)op, (void)work;
}
static inline void opstat_set_role(opstat_op op, enum opstat_role role) { (void)op, (void)role; }
static inline void opstat_inference_begin(int models_first) { (void)models_first; }
static inline void opstat_inference_end(void) {}
static inline enum opstat_leave opstat_leave_to_skip(uint32_t* epoch) {
  *epoch = 0;
  return OPSTAT_NOBODY_COUNTS;
}
static inline void opstat_series_inference_begin(uint8_t series, int marked) {
  (void)series, (void)marked;
}
static inline void opstat_hook_cost(uint64_t inside_ns, uint64_t around_ns) {
  (void)inside_ns, (void)around_ns;
}
static inline void opstat_set_marked_pool(opstat_op op) { (void)op; }
static inline void opstat_inference_tokens(uint32_t count) { (void)count; }
static inline void opstat_expect_unmarked_workers(void) {}
static inline int opstat_in_phase(void) { return 0; }
static inline int opstat_in_call(void) { return 0; }
static inline void opstat_end_as(opstat_op op) { (void)op; }
static inline void opstat_expect(enum opstat_expected what) { (void)what; }
static inline void opstat_begin_earlier(opstat_op op) { (void)op; }
static inline void opstat_span(opstat_op op, uint64_t begin_ns, uint64_t end_ns) {
  (void)op, (void)begin_ns, (void)end_ns;
}
static inline void opstat_help_op_begin(opstat_op op) { (void)op; }
static inline void opstat_help_op_end(opstat_op op) { (void)op; }
static inline void opstat_wait_begin(void) {}
static inline void opstat_wait_end(void) {}
static inline void opstat_idle_begin(void) {}
static inline void opstat_idle_end(void) {}

#endif
