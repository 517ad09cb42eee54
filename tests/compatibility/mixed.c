/* Starts 1,000 threads in turn, with one call each. Every other one marks through
 * tests/programs/plugin.c, which may have another header. It then waits for a line. */
#include <opstat/opstat.h>
#include <pthread.h>
#include <stdio.h>

void plugin_begin(opstat_op op);
void plugin_end(opstat_op op);

static opstat_op request;

static void* mark_here(void* unused) {
  opstat_begin(request);
  opstat_end(request);
  return unused;
}

static void* mark_in_plugin(void* unused) {
  plugin_begin(request);
  plugin_end(request);
  return unused;
}

int main(void) {
  request = opstat_define("request", "");
  mark_here(NULL);
  for (int count = 0; count < 1000; ++count) {
    pthread_t thread;
    pthread_create(&thread, NULL, count % 2 ? mark_in_plugin : mark_here, NULL);
    pthread_join(thread, NULL);
  }
  return puts("served") < 0 || fflush(stdout) != 0 || getchar() == EOF;
}
