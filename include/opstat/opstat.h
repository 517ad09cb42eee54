/* opstat: hardware counters per op.
 *
 * Include this header and mark where each op begins and ends. There is nothing to link:
 *
 *     cc -Iinclude prog.c -pthread && opstat run -- ./a.out
 *
 * It compiles as C99 or C++11 and later, and all source files and shared libraries of a process
 * share one view. -DOPSTAT_DISABLE, or any platform but Linux on x86-64 or arm64, compiles it out.
 *
 * Every function is thread-safe and leaves errno alone; none is for use in a signal handler. The
 * header starts no thread, installs no handler and prints nothing. A process's first marker waits
 * for the daemon, for half a second at most, and so does that of a thread that is to read hardware
 * counters itself. Other markers never wait: if the daemon falls behind, calls are dropped and
 * counted. With no daemon a marker looks for one once a second.
 */
#ifndef OPSTAT_OPSTAT_H
#define OPSTAT_OPSTAT_H

#include <stdint.h>

/* Names an op. It stays valid across fork and a restart of the daemon. 0 is ignored. */
typedef uint32_t opstat_op;

/* Names one call of an op, for the threads that help with it. 0 is ignored. */
typedef uint64_t opstat_call;

/* Returns the op with this name ("stem/conv1") and type ("Conv2D"). The same pair gives the same
 * op. Here and below, strings are copied, and cut after 4,096 bytes; NULL is the empty string. */
static inline opstat_op opstat_define(const char* name, const char* type);

/* Describes an op. The table shows the value of "Input 0" as its shape. A later value for the same
 * key replaces the earlier one. */
static inline void opstat_detail(opstat_op op, const char* key, const char* value);

/* States the floating-point operations and the bytes read and written by one call. If they differ
 * from call to call, state them before or during each call, on the thread that makes it. */
static inline void opstat_work(opstat_op op, uint64_t flops, uint64_t bytes);

/* Labels what this thread does from now on ("prefill", "decode"), which then has a table of its
 * own. It may change inside an inference. "" ends the label. */
static inline void opstat_phase(const char* name);

/* Labels the inferences that this thread begins from now on. "" ends the label. An id is cut after
 * 256 bytes, and takes no lasting memory. */
static inline void opstat_request(const char* id);

/* Enclose one inference, on one thread. Reports then keep loading, the first inference and the
 * steady ones apart. Inferences do not nest. */
static inline void opstat_iteration_begin(void);
static inline void opstat_iteration_end(void);

/* Inside an inference: adds to the tokens that it processes in this thread's phase. */
static inline void opstat_tokens(uint32_t count);

/* Enclose one call of an op, on one thread. Calls nest. While only one thread has a call open,
 * what threads without markers do counts towards it, so a thread pool needs no change. */
static inline void opstat_begin(opstat_op op);
static inline void opstat_end(opstat_op op);

/* Returns this thread's innermost open call, to hand to the threads that will work for it. */
static inline opstat_call opstat_current(void);

/* Enclose work that a pool thread does for a call. They add counts to it, and no call. Use them
 * when several threads run ops at once, or for the workers' hardware counts. */
static inline void opstat_help_begin(opstat_call call);
static inline void opstat_help_end(opstat_call call);

#if !defined(OPSTAT_DISABLE) && defined(__linux__) && !defined(__ANDROID__) && \
    defined(__GNUC__) && defined(__LP64__) && (defined(__x86_64__) || defined(__AARCH64EL__))
#define OPSTAT_ENABLED 1
#include "detail/enabled.h"
#else
#define OPSTAT_ENABLED 0
#include "detail/disabled.h"
#endif

#if defined(__cplusplus) && OPSTAT_ENABLED

/* One call of an op, for as long as the object lives. */
class opstat_scope {
 public:
  explicit opstat_scope(opstat_op op) : op_(op) { opstat_begin(op_); }
  ~opstat_scope() { opstat_end(op_); }
  opstat_scope(const opstat_scope&) = delete;
  opstat_scope& operator=(const opstat_scope&) = delete;

 private:
  opstat_op op_;
};

/* One call of the op with this name, a string literal, until the end of the block. */
#define OPSTAT_SCOPE(name) OPSTAT_SCOPE_NUMBERED_(name, __COUNTER__)
#define OPSTAT_SCOPE_NUMBERED_(name, number) OPSTAT_SCOPE_PASTED_(name, number)
#define OPSTAT_SCOPE_PASTED_(name, number)                                \
  static const opstat_op opstat_op_##number = opstat_define("" name, ""); \
  const opstat_scope opstat_scope_##number(opstat_op_##number)

#elif defined(__cplusplus)

class opstat_scope {
 public:
  explicit opstat_scope(opstat_op /*op*/) {}
};
#define OPSTAT_SCOPE(name) static_cast<void>("" name)

#endif

#endif
