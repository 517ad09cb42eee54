/* The header's functions are inline. These are the ones that the package calls through ctypes, so
 * that building it needs a C compiler and none of Python's own headers. */
#include <opstat/adapter.h>
#include <opstat/detail/window.h>

opstat_op py_define(const char* name, const char* type) { return opstat_define(name, type); }
void py_detail(opstat_op op, const char* key, const char* value) { opstat_detail(op, key, value); }
void py_work(opstat_op op, uint64_t flops, uint64_t bytes) { opstat_work(op, flops, bytes); }
void py_phase(const char* name) { opstat_phase(name); }
void py_request(const char* id) { opstat_request(id); }
void py_tokens(uint32_t count) { opstat_tokens(count); }
void py_note(const char* sentence) { opstat_note(sentence); }
void py_iteration_begin(void) { opstat_iteration_begin(); }
void py_iteration_end(void) { opstat_iteration_end(); }
void py_begin(opstat_op op) { opstat_begin(op); }
void py_end(opstat_op op) { opstat_end(op); }
opstat_call py_current(void) { return opstat_current(); }
void py_help_begin(opstat_call call) { opstat_help_begin(call); }
void py_help_end(opstat_call call) { opstat_help_end(call); }

void py_withdraw_notes(const char* start) { opstat_withdraw_notes_(start); }
int py_open_window(const char* folder, int may_keep, int all_steady) {
  return opstat_open_window_(folder, may_keep, all_steady);
}
int py_attach_in_window(void) { return opstat_attach_in_window_(); }
void py_close_window(int keeps_link) { opstat_close_window_(keeps_link); }
void py_close_idle_counters(void) { opstat_close_idle_counters_(); }
