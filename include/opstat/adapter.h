/* What the adapter for a runtime needs beyond <opstat/opstat.h>, whose rules hold here too. */
#ifndef OPSTAT_ADAPTER_H
#define OPSTAT_ADAPTER_H

#include "opstat.h"

/* Describing */

/* Names a runtime in the report's title. `version` may be empty; a later one replaces it. */
static inline void opstat_runtime(const char* name, const char* version);

/* Puts a sentence under the report, once: what the adapter cannot see, and the remedy. */
static inline void opstat_note(const char* sentence);

/* Returns a handle for the calls of `op` that have these inputs, such as "f32[1,3,224,224]
 * f32[64,3,7,7] stride=[2,2]". Begin a call with it, and end the call with either handle;
 * opstat_work on it, before its first call, holds for that shape alone. Reports add all shapes up
 * under the op, with the range of each number in brackets. When there is no room for more names,
 * returns `op`. */
static inline opstat_op opstat_shaped(opstat_op op, const char* shape);

/* The data type in which an op asks for its multiplications. */
enum opstat_multiplies {
  OPSTAT_MULTIPLIES_UNKNOWN = 0,
  OPSTAT_MULTIPLIES_F64 = 1,
  OPSTAT_MULTIPLIES_F32 = 2,
  OPSTAT_MULTIPLIES_F16 = 3,
  OPSTAT_MULTIPLIES_BF16 = 4,
  OPSTAT_MULTIPLIES_INT8 = 5
};

/* The least that one call must do. Each byte that it reads or writes counts once. */
struct opstat_least_work {
  uint64_t flops; /* two for each multiply-add of a product, a convolution or attention */
  uint64_t weight_bytes;
  uint64_t kv_cache_bytes;
  uint64_t activation_bytes;
  uint64_t other_bytes; /* whose kind is not known */
  enum opstat_multiplies type;
};

/* As opstat_work, but it must not vary between the calls of the handle. It covers the ops that are
 * nested in a call, unless it is all 0: that says that the op itself does nothing, as a view. */
static inline void opstat_set_work(opstat_op op, const struct opstat_least_work* work);

enum opstat_role {
  OPSTAT_LAYER = 0,    /* what users think in, as every op is at first */
  OPSTAT_KERNEL = 1,   /* how a layer is done: the table folds it into the op around it */
  OPSTAT_OPAQUE = 2,   /* a compiled graph: its own counts are of kernels that have no name */
  OPSTAT_ESTIMATED = 3 /* a layer whose spans' times are estimates, and so are its counts */
};
static inline void opstat_set_role(opstat_op op, enum opstat_role role);

/* Marking */

/* Enclose what the runtime takes for one inference. They nest, and only the outermost pair
 * counts; none does once the program has called opstat_iteration_begin. `models_first` keeps a
 * model's first inference out of the steady ones, when another model has run before it. */
static inline void opstat_inference_begin(int models_first);
static inline void opstat_inference_end(void);

/* For an adapter that marks ops in only some inferences, to keep its cost down. */
enum opstat_leave {
  OPSTAT_MUST_MARK = 0, /* a viewer wants every inference, or the daemon is too old */
  OPSTAT_MAY_SKIP = 1,  /* the next inference may be one of a series */
  OPSTAT_NOBODY_COUNTS = 2,
  OPSTAT_NOT_OUTERMOST = 3 /* it must be marked: the program has a call or an iteration around it */
};
/* With OPSTAT_MAY_SKIP it sets `epoch`. When that changes, mark each series' next inference. */
static inline enum opstat_leave opstat_leave_to_skip(uint32_t* epoch);
/* As opstat_inference_begin, for an inference that is like the others of its series (1 to 255).
 * Unless it is `marked`, the series' latest marked inference stands in for its ops. Choose the
 * marked ones at random, and whatever their inputs are. */
static inline void opstat_series_inference_begin(uint8_t series, int marked);

/* Reports time that the hook and the adapter have taken on this thread, for the report's footer:
 * in the open inference, and just outside it or an earlier one. */
static inline void opstat_hook_cost(uint64_t inside_ns, uint64_t around_ns);

/* Like opstat_tokens, but it gives way to the tokens that the program states itself. */
static inline void opstat_inference_tokens(uint32_t count);

/* Whether this thread has a phase, such as one that the program has given it. */
static inline int opstat_in_phase(void);

/* Whether this thread has a call open, or is helping. */
static inline int opstat_in_call(void);

/* Ends this thread's innermost call and makes it a call of `op`, for a runtime that names a call
 * only at its end. What was nested in it stays listed under the op that it was begun with. */
static inline void opstat_end_as(opstat_op op);

/* Reporting afterwards */

enum opstat_expected {
  OPSTAT_EXPECT_NOTHING = 0,
  OPSTAT_EXPECT_SPANS = 1,
  OPSTAT_EXPECT_INFERENCE = 2 /* spans too; and the thread's next inference begins here */
};

/* Says what this thread will report of the time from here on, until it says something else. The
 * daemon keeps the process's records waiting for that, for up to 60 s or 262,144 records, or until
 * someone asks for a report. Otherwise they wait 200 ms at most. */
static inline void opstat_expect(enum opstat_expected what);

/* Reports a call that has ended, by its times on CLOCK_MONOTONIC, as nested in what was open on
 * this thread then. Report spans in order, none overlapping. A span gets CPU time, page faults and
 * samples if they are still waiting. What the thread reads at its markers, in exact mode, stays
 * with the call around it. --simulate leaves spans out. */
static inline void opstat_span(opstat_op op, uint64_t begin_ns, uint64_t end_ns);

/* As opstat_begin, for a call that turns out to have begun at this thread's last marker. */
static inline void opstat_begin_earlier(opstat_op op);

/* Thread pools */

/* Says that every thread that works for this op marks its help. Threads without markers, such as a
 * server's network threads, are then not charged to the op. */
static inline void opstat_set_marked_pool(opstat_op op);
/* Makes an exception for this thread's innermost open call. */
static inline void opstat_expect_unmarked_workers(void);

/* As opstat_help_begin and opstat_help_end, for a worker that knows the op but has no handle of the
 * call. The help goes to the call with this op and shape that another thread has open when the help
 * ends, or else has just ended. So the worker may be first to start. */
static inline void opstat_help_op_begin(opstat_op op);
static inline void opstat_help_op_end(opstat_op op);

/* Enclose a wait for other threads, such as a barrier, inside a call or help. Its counts stay the
 * call's, and are reported as its waiting. */
static inline void opstat_wait_begin(void);
static inline void opstat_wait_end(void);

/* Says, after help has ended, that this thread only waits for more from the same caller. Until its
 * next marker, or opstat_idle_end, its CPU time is waiting of whichever call that caller is in. */
static inline void opstat_idle_begin(void);
static inline void opstat_idle_end(void);

#if OPSTAT_ENABLED
#include "detail/adapter_enabled.h"
#else
#include "detail/adapter_disabled.h"
#endif

#endif
