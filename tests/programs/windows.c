/* windows FOLDER COUNT: opens and closes so many windows for the daemon in FOLDER, as
 * opstat.profile() does. Three threads are marking as each window opens and as it closes, and each
 * of them makes one call in it. It prints how often a thread had a ring after a window. */
#include <opstat/adapter.h>
#include <opstat/detail/window.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

enum { kThreads = 3 };

static pthread_barrier_t everyone;
static long windows;
static int kept_rings;

static void mark_for_a_while(void) {
  for (int count = 0; count < 20; ++count) {
    opstat_idle_end();
    sched_yield();
  }
}

static void* work(void* unused) {
  const opstat_op inside = opstat_define("inside", "");
  for (long window = 0; window < windows; ++window) {
    mark_for_a_while();
    pthread_barrier_wait(&everyone); /* it is open */
    opstat_begin(inside);
    opstat_end(inside);
    pthread_barrier_wait(&everyone);
    mark_for_a_while();
    pthread_barrier_wait(&everyone); /* it is closed */
    opstat_idle_end();
    if (window % 2) continue; /* so that the next one opens in the midst of that marker */
    if (opstat_this_thread_->ring) __atomic_fetch_add(&kept_rings, 1, __ATOMIC_RELAXED);
    pthread_barrier_wait(&everyone);
  }
  return unused;
}

int main(int argc, char** argv) {
  pthread_t threads[kThreads];
  if (argc != 3) return 2;
  windows = strtol(argv[2], NULL, 10);
  pthread_barrier_init(&everyone, NULL, kThreads + 1);
  for (int index = 0; index < kThreads; ++index) pthread_create(&threads[index], NULL, work, NULL);
  for (long window = 0; window < windows; ++window) {
    opstat_open_window_(argv[1], 0, 1);
    if (!opstat_attach_in_window_()) return 1;
    pthread_barrier_wait(&everyone);
    pthread_barrier_wait(&everyone);
    opstat_close_window_(0);
    pthread_barrier_wait(&everyone);
    if (window % 2 == 0) pthread_barrier_wait(&everyone);
  }
  for (int index = 0; index < kThreads; ++index) pthread_join(threads[index], NULL);
  return printf("%d\n", kept_rings) < 0;
}
