/* An annotated OpenMP program whose workers have no markers. As a library, `teams` is its main.
 *
 * Two threads at once each run an op 10 times on a team of three. In a call, every thread of the
 * team touches 100 pages for "small" and 300 for "large". Then "uneven" keeps one thread at work,
 * and "serial" has no team. For each of those two it prints the work's task-clock on standard
 * error.
 */
#include <omp.h>
#include <opstat/opstat.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "task_clock.h"

enum { CALLS = 10, TEAM = 3 };

static pthread_barrier_t together;

static void touch(char* pages, long first, long count) {
  for (long page = first; page < first + count; ++page) pages[page * getpagesize()] = 1;
}

/* Returns the task-clock that it took. */
static long spin_for_cpu_ms(long ms) {
  const int counter = open_task_clock();
  struct timespec start, now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
  do {
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  } while ((now.tv_sec - start.tv_sec) * 1000 * 1000000 + now.tv_nsec - start.tv_nsec <
           ms * 1000000);
  const long ns = read_task_clock(counter);
  close(counter);
  return ns;
}

#define TEN(x) x(0) x(1) x(2) x(3) x(4) x(5) x(6) x(7) x(8) x(9)
#define DECLARE(n) long a##n = (n) + each, b##n = (n), c##n = (n), d##n = (n);
#define CHANGE(n) a##n -= each, ++b##n, ++c##n, ++d##n;
#define ADD(n) sum += a##n + b##n + c##n + d##n;

/* Returns 210, from more shared variables than a call has registers for. */
static long share_many(long each) {
  TEN(DECLARE)
#pragma omp parallel num_threads(TEAM)
  if (omp_get_thread_num() == 1) {
    TEN(CHANGE)
  }
  long sum = 0;
  TEN(ADD)
  return sum;
}

static void* serve(void* name) {
  const long each = *(char*)name == 's' ? 100 : 300;
  const size_t bytes = (size_t)(CALLS * TEAM * each * getpagesize());
  char* pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const opstat_op op = opstat_define(name, "");
  const opstat_op start = opstat_define("start", "");
  long sum = 0;
  madvise(pages, bytes, MADV_NOHUGEPAGE);
  opstat_begin(start);
  sum = share_many(each);
  opstat_end(start);
  for (long call = 0; call < CALLS; ++call) {
    opstat_begin(op);
    pthread_barrier_wait(&together);
    if (call % 2) {
#pragma omp parallel num_threads(TEAM)
      touch(pages, (call * TEAM + omp_get_thread_num()) * each, each);
    } else {
#pragma omp parallel num_threads(TEAM)
      {
        touch(pages, (call * TEAM + omp_get_thread_num()) * each, each);
#pragma omp for schedule(dynamic) reduction(+ : sum)
        for (long i = 0; i < 100; ++i) sum += i;
      }
    }
    pthread_barrier_wait(&together);
    opstat_end(op);
  }
  printf("%ld\n", sum);
  return NULL;
}

int teams(void) {
  const opstat_op uneven = opstat_define("uneven", "");
  const opstat_op serial = opstat_define("serial", "");
  pthread_t other;
  pthread_barrier_init(&together, NULL, 2);
  pthread_create(&other, NULL, serve, "small");
  serve("large");
  pthread_join(other, NULL);

  long uneven_ns = 0;
  opstat_begin(uneven);
#pragma omp parallel for num_threads(2) schedule(dynamic)
  for (int i = 0; i < 1; ++i) uneven_ns = spin_for_cpu_ms(100);
  opstat_end(uneven);
  opstat_begin(serial);
  const long serial_ns = spin_for_cpu_ms(50);
  opstat_end(serial);
  if (fprintf(stderr, "uneven %ld\nserial %ld\n", uneven_ns, serial_ns) < 0) return 1;
  return fflush(stdout);
}

int main(void) { return teams(); }
