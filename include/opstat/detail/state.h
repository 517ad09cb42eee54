/* What a process and each of its threads remember.
 *
 * Libraries built with different versions of this header share these structs, so fields may only
 * be added at their ends, where the memory is zero. The memory is mapped and holds no pointer into
 * a library but the hooks, so that it outlives dlclose. What belongs to one process alone is wiped
 * by fork, and all zeros means "not attached yet". */
#ifndef OPSTAT_DETAIL_STATE_H
#define OPSTAT_DETAIL_STATE_H

#include <pthread.h>

#include "../abi.h"
#include "system.h"

enum { OPSTAT_BUCKETS_ = 8192, OPSTAT_THREAD_BYTES_ = 4096, OPSTAT_ACCOUNTS_ = 1 << 30 };

enum opstat_link_state_ { OPSTAT_UNLINKED_, OPSTAT_ASKING_, OPSTAT_LINKED_, OPSTAT_UNWANTED_ };

/* The start of struct perf_event_mmap_page. */
struct opstat_counter_page_ {
  uint32_t version;
  uint32_t compat_version;
  uint32_t lock;
  uint32_t index;
  int64_t offset;
  uint64_t time_enabled;
  uint64_t time_running;
  uint64_t capabilities;
  uint16_t pmc_width;
};

/* One of a thread's perf_event groups. */
struct opstat_group_ {
  const volatile struct opstat_counter_page_** pages; /* NULL unless it is read by register */
  uint32_t counters;
  uint32_t turn;
  uint64_t stalled_ns; /* how long it has been enabled but not running, as far as we know */
  uint64_t id;         /* of the leader, to know the descriptor by */
  int fd;
};

struct opstat_counters_ {
  struct opstat_group_* only; /* if just one group is enabled */
  uint64_t last_stalled_ns;
  uint32_t readable;
  uint32_t turn;
  uint32_t turns;
  uint32_t turns_tried; /* one bit each */
  uint32_t group_count;
  struct opstat_group_ groups[OPSTAT_MAX_GROUPS];
  const volatile struct opstat_counter_page_* pages[OPSTAT_MAX_COUNTERS];
};

/* Wiped by fork. Only its own thread uses it, until that has ended. */
struct opstat_thread_ {
  uint64_t head;
  uint64_t plain_limit; /* a marker below this position is a CPU timestamp and nothing else */
  uint64_t checked;     /* when the link was last looked at, in ticks */
  uint64_t period;      /* a second, in ticks */
  char* markers;
  uint64_t mask;
  struct opstat_ring* ring;
  uint32_t depth;
  uint32_t phase;
  int64_t idle_second; /* during this second, markers have nothing to do */

  /* If a marker is a CPU timestamp and the reading of counters.only: its flags and its size. */
  uint64_t one_group;
  uint64_t limit;          /* any marker below this position has room */
  int64_t ringless_second; /* during this second, calls are counted as lost */
  uint32_t clock;
  uint32_t dropping;
  uint32_t gap_ended;
  uint32_t gap_open;
  uint32_t tid;
  uint32_t generation;
  struct opstat_link_* link;
  struct opstat_thread_* next;
  uint32_t iterations;
  uint32_t next_flags;
  struct opstat_counters_ counters;
  uint32_t inferences;     /* how deep an adapter's are nested */
  uint32_t in_inference;   /* whether the outermost of them is marked as an iteration */
  uint32_t skipping;       /* it drops an iteration's markers on purpose, and they are not lost */
  uint32_t declined_bytes; /* a size of ring that it could not map */
  uint32_t usages_left;    /* how many more markers report its usage; or OPSTAT_ACCOUNTS_ */
  uint64_t request_bytes;
  char request[OPSTAT_MAX_REQUEST_BYTES];
  uint32_t summonses; /* the link's, when its latest check began */
};

struct opstat_thread_list_ {
  struct opstat_thread_* first;
  struct opstat_thread_** next_to_sweep;
};

/* Wiped by fork. */
struct opstat_link_ {
  uint32_t lock; /* for the socket and the lists of threads */
  uint32_t state;
  uint32_t generation; /* rises whenever the state changes */
  uint32_t unanswered;
  /* The first released header lists its threads here, and would unmap an ended one's pooled ring.
   */
  struct opstat_thread_list_ older_threads;
  int64_t checked_second;
  uint64_t lost_calls; /* not yet added to the session's */

  uint32_t catalog_lock; /* for the catalog, and for replacing the session */
  uint32_t published;
  struct opstat_session* session; /* once mapped, always at this address */

  uint32_t iterations;
  uint32_t tickets;
  uint32_t program_iterates; /* so adapters do not */
  uint32_t turn;             /* of the latest iteration */
  uint32_t steady_iterations;

  uint32_t pool_generation; /* in which the pool came */
  uint32_t rings_taken;
  uint32_t clock;
  uint64_t ticks_per_second;
  struct opstat_thread_* spare_rings; /* ended threads that have pooled ones */
  char* mirror;                       /* of a small catalog: the session again, and it can grow */
  size_t mirror_bytes;
  struct opstat_thread_list_ threads;

  /* Set by window.h. */
  uint32_t in_window;
  uint32_t all_steady;
  char folder[108];   /* if set, in place of OPSTAT_DIR */
  uint32_t summonses; /* rises whenever every thread's check is made due */
};

/* Kept by fork. It starts the second page of one mapping: the link, this, then the catalog. */
struct opstat_process_ {
  struct opstat_link_* link;
  char* catalog;
  pthread_key_t thread_key; /* has no destructor, which would dangle after dlclose */
  int socket;
  uint64_t socket_cookie; /* to know the descriptor by; 0 when there is none */
  uint32_t catalog_bytes;
  uint32_t handles;
  uint32_t refused_entries;
  /* If set, it gets every marker in the daemon's place. It must never be unloaded. */
  void (*hook)(uint32_t kind, uint32_t argument);
  uint32_t buckets[OPSTAT_BUCKETS_]; /* an entry's offset plus 1 */
  /* If set, it hears of each iteration, outside its markers. It must never be unloaded. */
  void (*iteration_hook)(uint32_t kind, uint32_t argument);
  int pool;
  uint64_t pool_id;       /* to know the descriptor by; 0 when there is none */
  uint32_t small_catalog; /* the bytes that are mapped, unless that is OPSTAT_CATALOG_BYTES */
};

#endif
