/* What a program and the daemon share. Programs carry their side compiled in, so nothing here may
 * change its meaning: grow it with new kinds, with capability bits, and at the ends of structs.
 *
 * The link
 *   A process connects to markers.sock (SOCK_SEQPACKET) and keeps the connection. It sends an
 *   opstat_hello for itself and then one for each marking thread, and gets an opstat_welcome for
 *   each. Both sides pad a short message with zeros and ignore what follows the fields they know.
 *   A message of one byte only wakes the daemon. A welcome is read before the next is asked for.
 *
 * The session: one per process, the descriptor that comes with its welcome
 *   0                       opstat_session
 *   OPSTAT_HEADER_BYTES     the catalog: opstat_entry, its two texts, padding to 8 bytes, and so on
 *   The program appends entries and then raises catalog_bytes, before any marker uses the handle.
 *
 * A ring: one per thread, the first descriptor that comes with its welcome
 *   0                       opstat_ring
 *   OPSTAT_HEADER_BYTES     welcome.bytes of markers, a power of two, then OPSTAT_MAX_MARKER_BYTES
 *   head and tail count bytes from the start and never wrap. A marker starts at its position modulo
 *   the size and runs on past the end if it must, so it is always in one piece.
 *
 *   The daemon may offer a larger ring in wanted_bytes. The program then maps more of the memory,
 * writes a GROWN marker, and goes on in an area of that size just after the old one. Positions run
 * on.
 *
 *   recording --(no room: GAP marker)--> dropping --(room again: RESUME marker)--> recording
 *
 * The pool: the second descriptor in a process's welcome, if both sides have OPSTAT_CAN_POOL
 *   It holds a ring at each multiple of OPSTAT_POOL_STRIDE. A thread takes the next one without a
 *   hello, or goes on in that of a thread that has ended. Either way it first writes an OWNER
 *   marker. A pooled ring has no readings, and grows eightfold unasked as far as the session
 * allows.
 *
 * The daemon makes all this memory and seals its size. All zeros is its starting state.
 * Each field has one writer, named below, and the daemon trusts nothing that it reads back.
 */
#ifndef OPSTAT_ABI_H
#define OPSTAT_ABI_H

#include <stdint.h>

enum {
  OPSTAT_MAGIC = 0x5453504f, /* "OPST" */
  OPSTAT_VERSION = 1,
  OPSTAT_HEADER_BYTES = 256,
  OPSTAT_MAX_MARKER_BYTES = 1024,
  OPSTAT_MAX_COUNTERS = 48,
  OPSTAT_MAX_GROUPS = 32,
  OPSTAT_MAX_TEXT_BYTES = 4096,
  OPSTAT_MAX_REQUEST_BYTES = 256,
  OPSTAT_MAX_WORKERS = 24,
  OPSTAT_CATALOG_BYTES = 32 << 20,
  OPSTAT_POOL_STRIDE = 32 << 20,
  OPSTAT_POOLED_FIRST_BYTES = 32 << 10
};

enum opstat_hello_kind {
  OPSTAT_HELLO_PROCESS = 1,
  OPSTAT_HELLO_THREAD = 2,
  OPSTAT_HELLO_RINGLESS = 3 /* this thread marks but cannot wait for a ring; not answered */
};

enum opstat_capability {
  OPSTAT_CAN_READ_REGISTERS = 1, /* in a welcome: the counters may be read by rdpmc or mrs */
  OPSTAT_CAN_POOL = 2,
  OPSTAT_CAN_ACCOUNT = 4 /* the program knows OPSTAT_KEEP_ACCOUNTS */
};

enum opstat_ringless_cause { OPSTAT_DAEMON_IS_SLOW = 0, OPSTAT_CANNOT_MAP = 1 };

struct opstat_hello {
  uint32_t magic;
  uint16_t version; /* the newest that the program speaks */
  uint16_t kind;
  uint32_t capabilities;
  uint32_t tid;        /* in the program's own pid namespace */
  uint32_t iterations; /* begun by the process so far */
  uint32_t cause;      /* an opstat_ringless_cause */
};

enum opstat_status {
  OPSTAT_ACCEPTED = 1,
  OPSTAT_REFUSED = 2 /* a process stays idle until the link closes; a thread asks again later */
};

enum opstat_clock {
  OPSTAT_CLOCK_CPU = 1,   /* the TSC, or Arm's virtual counter */
  OPSTAT_CLOCK_KERNEL = 2 /* CLOCK_MONOTONIC_RAW, in nanoseconds */
};

struct opstat_welcome {
  uint32_t magic;
  uint16_t version; /* the one that both now speak */
  uint16_t status;
  uint32_t capabilities;
  uint16_t clock;
  uint16_t group_count; /* their descriptors follow the ring's, each group's leader first */
  uint64_t bytes;       /* of a ring's markers */
  uint64_t ticks_per_second;
  /* Groups that do not fit the PMU together have turns, from 1; those with turn 0 always run. At
   * first all are enabled, and the kernel multiplexes them. The program may then pick one turn. */
  struct {
    uint8_t counters;
    uint8_t turn;
  } groups[OPSTAT_MAX_GROUPS];
};

/* What the daemon wants of a thread that has no ring yet. */
enum opstat_new_threads_flag {
  /* It is to say hello though there is a pool: if its first marker begins help, and if not. */
  OPSTAT_HELPERS_ASK = 1,
  OPSTAT_CALLERS_ASK = 2,
  /* In a pooled ring, it is to write a USAGE marker before each other, until it is `recorded`. */
  OPSTAT_REPORT_USAGE = 4,
  /* Linux gives the daemon no records: it is to write an ACCOUNT marker before each other. */
  OPSTAT_KEEP_ACCOUNTS = 8
};

struct opstat_session {
  /* Written by the program. */
  uint64_t catalog_bytes;
  uint64_t lost_calls;      /* ended by threads that have no ring */
  uint64_t refused_entries; /* for which the catalog had no room */
  uint64_t rings_taken;     /* from the pool */
  uint64_t program_reserved[12];
  /* Set by the daemon before a long sleep, and cleared by whoever wakes it. */
  uint32_t parked;
  uint32_t every;             /* if above 1, only one steady inference in so many is marked */
  uint32_t new_threads;       /* opstat_new_threads_flags */
  uint32_t most_pooled_rings; /* that may be taken */
  uint32_t most_pooled_bytes; /* that one may grow to unasked */
  /* Unless it is 0, an inference may have an opstat_iteration_series. A new value says that no
   * earlier inference can stand in. */
  uint32_t series_epoch;
  /* The busy threads without markers, whose clocks an ACCOUNT marker has. A 0 ends the list. */
  uint32_t workers[OPSTAT_MAX_WORKERS];
  uint32_t daemon_reserved[2];
};

enum opstat_entry_kind {
  OPSTAT_ENTRY_OP = 1,     /* handle; name and type */
  OPSTAT_ENTRY_SHAPE = 2,  /* handle, parent; the shape */
  OPSTAT_ENTRY_PHASE = 3,  /* handle; the name */
  OPSTAT_ENTRY_DETAIL = 4, /* parent; key and value */
  /* parent; "varies", or no text and then uint64_t: FLOPs and bytes, and perhaps the bytes of
   * weights, of a KV cache and of activations, and an opstat_multiplies */
  OPSTAT_ENTRY_WORK = 5,
  OPSTAT_ENTRY_ROLE = 6,       /* parent; no text, then an opstat_role as one byte */
  OPSTAT_ENTRY_RUNTIME = 7,    /* handle; its name and version */
  OPSTAT_ENTRY_NOTE = 8,       /* handle; a sentence */
  OPSTAT_ENTRY_MARKED_POOL = 9 /* parent; no text */
};

struct opstat_entry {
  uint32_t bytes; /* with texts and padding, so that unknown kinds can be skipped */
  uint32_t kind;
  uint32_t handle; /* 1, 2, 3 and so on, in catalog order; or 0 */
  uint32_t parent;
  uint32_t next; /* the program's own hash chain */
  uint16_t first_bytes;
  uint16_t second_bytes;
};

enum opstat_read_by {
  OPSTAT_READ_NOTHING = 0,
  OPSTAT_READ_BY_REGISTER = 1,
  OPSTAT_READ_BY_SYSCALL = 2,
  OPSTAT_READ_BY_SYSCALL_UNMAPPED = 3, /* the counters' pages could not be mapped */
  OPSTAT_READ_NO_DESCRIPTOR = 4,       /* the program has none to spare */
  OPSTAT_READ_FAILED = 5
};

struct opstat_ring {
  /* Written by the program. */
  uint64_t head;
  uint64_t lost_calls; /* ended while dropping */
  uint64_t read_by;    /* an opstat_read_by */
  uint64_t is_pooled;  /* for the program itself, in which an older header may replace a ring */
  uint64_t program_reserved[12];
  /* Written by the daemon, on cache lines of their own. */
  uint64_t tail;
  uint32_t stale; /* ask for a new ring; in a pooled one, the id of the thread that is to */
  uint32_t wanted_bytes;
  uint32_t recorded;    /* the id of its thread, once the daemon has the kernel's records of that */
  uint32_t spare_bytes; /* a size that it may grow to unasked, once it is half full */
  uint32_t daemon_reserved[26];
};

/* Each with what its argument is. */
enum opstat_marker_kind {
  OPSTAT_MARK_BEGIN = 1,           /* an op's handle */
  OPSTAT_MARK_END = 2,             /* an op's handle */
  OPSTAT_MARK_HELP_BEGIN = 3,      /* a ticket */
  OPSTAT_MARK_HELP_END = 4,        /* a ticket */
  OPSTAT_MARK_TICKET = 5,          /* a new ticket, which from now on names the innermost call */
  OPSTAT_MARK_PHASE = 6,           /* a phase's handle, or 0 */
  OPSTAT_MARK_ITERATION_BEGIN = 7, /* an opstat_iteration_kind, and perhaps its series */
  OPSTAT_MARK_ITERATION_END = 8,   /* nothing */
  OPSTAT_MARK_START = 9,           /* first in a ring: how many calls are open already */
  OPSTAT_MARK_GAP = 10,            /* nothing */
  OPSTAT_MARK_RESUME = 11,         /* earlier calls that the gap ended << 16 | those it left open */
  OPSTAT_MARK_READING = 12,        /* nothing: it only cuts opstat's own work off from the op's */
  OPSTAT_MARK_TRIAL = 13,          /* anything: a run of these shows what a marker itself counts */
  OPSTAT_MARK_END_AS = 14,         /* the handle of what the innermost call turned out to be */
  OPSTAT_MARK_HELP_OP_BEGIN = 15,  /* an op's handle; HELP_END ends it */
  OPSTAT_MARK_WAIT_BEGIN = 16,     /* nothing */
  OPSTAT_MARK_WAIT_END = 17,       /* nothing */
  OPSTAT_MARK_IDLE = 18,           /* nothing */
  /* An op's handle. It has no reading, but two uint64_t: how many nanoseconds before the marker the
   * call began, and how many it took. */
  OPSTAT_MARK_SPAN = 19,
  OPSTAT_MARK_GROWN = 20,         /* the new size */
  OPSTAT_MARK_EXPECT = 21,        /* an opstat_expected, of adapter.h */
  OPSTAT_MARK_BEGIN_EARLIER = 22, /* an op's handle; the call began at the marker before */
  /* An op's handle. It has no reading, but two uint64_t: the FLOPs and bytes of the thread's calls
   * of that op from here on. They take the place of those in the catalog. */
  OPSTAT_MARK_WORK = 23,
  OPSTAT_MARK_OWNER = 24, /* the id of the thread whose markers follow, as in a hello */
  /* Nothing. It has no reading, but two uint64_t: the thread's faults and nanoseconds of CPU time.
   */
  OPSTAT_MARK_USAGE = 25,
  /* Twice a number of tokens, for the thread's inference in its phase; plus 1 from an adapter. */
  OPSTAT_MARK_TOKENS = 26,
  /* The bytes of a request's id. It has no reading, but that id, for the thread's inference. */
  OPSTAT_MARK_REQUEST = 27,
  OPSTAT_MARK_UNMARKED_WORKERS = 28, /* the innermost call has some, whatever its op says */
  /* Four times a number of nanoseconds, plus an opstat_cost_kind. It has no reading. */
  OPSTAT_MARK_COST = 29,
  /* The nanoseconds that its system calls took. It has no reading, but pairs of uint64_t. The first
   * is as in USAGE. Before a marker that may change which call other threads work for, the same
   * follows for the whole process, and then the id and CPU time of each of the session's workers.
   */
  OPSTAT_MARK_ACCOUNT = 30
};

/* What opstat has cost a thread, as the thread itself has measured. */
enum opstat_cost_kind {
  OPSTAT_COST_HOOK = 0,        /* a runtime's hook and its adapter */
  OPSTAT_COST_HOOK_AROUND = 1, /* the same, but just before or after an inference */
  OPSTAT_COST_ATTACH = 2
};

enum opstat_iteration_kind {
  OPSTAT_ITERATION_FIRST = 0, /* of the process */
  OPSTAT_ITERATION_STEADY = 1,
  OPSTAT_ITERATION_MODELS_FIRST = 2,  /* of a further model */
  OPSTAT_ITERATION_PROGRAMS_FIRST = 3 /* the earlier ones were an adapter's, and count as load */
};

/* Added to OPSTAT_ITERATION_STEADY. The latest inference of a series whose ops were marked stands
 * in for the later ones whose ops are not. */
enum opstat_iteration_series {
  OPSTAT_OPS_UNMARKED = 0x80,
  OPSTAT_SERIES_SHIFT = 8 /* of its number, from 1 to 255 */
};

enum opstat_marker_flag {
  /* The marker is followed by uint64_t time enabled, time running and each counter's value, for
   * each group that is enabled, in the welcome's order. */
  OPSTAT_HAS_READING = 1,
  /* The times are those of the thread's last switch; only their difference is current. */
  OPSTAT_STALE_TIMES = 2,
  /* All since the marker before was opstat's own work. */
  OPSTAT_AFTER_OWN_WORK = 4,
  /* The flags' other bits are the turn that the thread has picked, or 0. */
  OPSTAT_TURN_SHIFT = 3
};

struct opstat_marker {
  uint8_t kind;
  uint8_t flags;
  uint16_t bytes; /* with what follows, a multiple of 8, so that unknown kinds can be skipped */
  uint32_t argument;
  uint64_t ticks;
};

/* C99 has no static_assert. */
typedef char opstat_abi_sizes_are_fixed
    [(sizeof(struct opstat_hello) == 24 && sizeof(struct opstat_welcome) == 96 &&
      sizeof(struct opstat_session) == OPSTAT_HEADER_BYTES && sizeof(struct opstat_entry) == 24 &&
      sizeof(struct opstat_ring) == OPSTAT_HEADER_BYTES && sizeof(struct opstat_marker) == 16)
         ? 1
         : -1];

#endif
