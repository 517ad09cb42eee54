/* The functions of opstat.h, compiled out. */
#ifndef OPSTAT_DETAIL_DISABLED_H
#define OPSTAT_DETAIL_DISABLED_H

static inline opstat_op opstat_define(const char* name, const char* type) {
  (void)name, (void)type;
  return 0;
}
static inline void opstat_detail(opstat_op op, const char* key, const char* value) {
  (void)op, (void)key, (void)value;
}
static inline void opstat_work(opstat_op op, uint64_t flops, uint64_t bytes) {
  (void)op, (void)flops, (void)bytes;
}
static inline void opstat_phase(const char* name) { (void)name; }
static inline void opstat_request(const char* id) { (void)id; }
static inline void opstat_tokens(uint32_t count) { (void)count; }
static inline void opstat_iteration_begin(void) {}
static inline void opstat_iteration_end(void) {}
static inline void opstat_begin(opstat_op op) { (void)op; }
static inline void opstat_end(opstat_op op) { (void)op; }
static inline opstat_call opstat_current(void) { return 0; }
static inline void opstat_help_begin(opstat_call call) { (void)call; }
static inline void opstat_help_end(opstat_call call) { (void)call; }

#endif
