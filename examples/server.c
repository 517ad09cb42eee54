/* A toy server with three habits that spoil its p99. It serves until it is killed. */
#include <opstat/opstat.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void compute(long steps) {
  for (volatile long step = 0; step < steps;) step = step + 1;
}

/* Some prompts are long. */
static void tokenize(long request) { compute(request % 53 ? 100000 : 4000000); }

/* Each new conversation gets a new cache. */
static void attend(long request) {
  enum { kCacheBytes = 40 << 20 };
  static char* volatile cache;
  if (request % 59 == 0) {
    free(cache);
    cache = malloc(kCacheBytes);
    if (!cache) abort();
    memset(cache, 1, kCacheBytes);
  }
  compute(500000);
}

/* Some clients are slow to take their answer. */
static void reply(long request) {
  compute(50000);
  if (request % 61 == 0) usleep(10000);
}

static void run(opstat_op op, void (*step)(long), long request) {
  opstat_begin(op);
  step(request);
  opstat_end(op);
}

int main(void) {
  for (long request = 0;; ++request) {
    opstat_iteration_begin();
    run(opstat_define("tokenize", ""), tokenize, request);
    run(opstat_define("attend", ""), attend, request);
    run(opstat_define("reply", ""), reply, request);
    opstat_iteration_end();
    usleep(1000);
  }
}
