/* A program that uses only what the first release's headers have, with known page faults.
 *
 * It loads with 50 faults. In each of 5 inferences, "block" has 3 faults and holds "matmul", which
 * has 20 and gets 40 from a helper; then "softmax" has 2. Last, it calls an op that
 * tests/programs/plugin.c defines and ends.
 */
#include <opstat/adapter.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

opstat_op plugin_define(void);
void plugin_end(opstat_op op);

enum { INFERENCES = 5, PAGES = 1000 };

static volatile char* next_page;
static long page_bytes;
static pthread_barrier_t step;
static opstat_call helped;

static void touch(int pages) {
  for (; pages > 0; --pages, next_page += page_bytes) *next_page = 1;
}

static void touch_in(opstat_op op, int pages) {
  opstat_begin(op);
  touch(pages);
  opstat_end(op);
}

/* Round 0 has no faults. It runs all the code once, which would otherwise fault in an op. */
static void* help(void* unused) {
  for (int round = 0; round <= INFERENCES; ++round) {
    pthread_barrier_wait(&step);
    opstat_help_begin(helped);
    touch(round ? 40 : 0);
    opstat_help_end(helped);
    pthread_barrier_wait(&step);
  }
  return unused;
}

static void multiply(opstat_op op, int pages) {
  opstat_begin(op);
  touch(pages);
  helped = opstat_current();
  pthread_barrier_wait(&step);
  pthread_barrier_wait(&step);
  opstat_end(op);
}

int main(void) {
  const opstat_op block = opstat_define("block", "Block");
  const opstat_op matmul = opstat_define("matmul", "MatMul");
  const opstat_op shaped = opstat_shaped(matmul, "f32[8,64]");
  const opstat_op softmax = opstat_define("softmax", "Softmax");
  opstat_runtime("Toy", "1.0");
  opstat_detail(matmul, "Transposed", "yes");
  opstat_work(shaped, 65536, 4096);
  opstat_work(softmax, 300, 200);
  opstat_set_role(softmax, OPSTAT_KERNEL);

  page_bytes = sysconf(_SC_PAGESIZE);
  const size_t bytes = (size_t)(PAGES * page_bytes);
  void* pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(pages, bytes, MADV_NOHUGEPAGE);
  next_page = pages;
  pthread_t helper;
  pthread_barrier_init(&step, NULL, 2);
  pthread_create(&helper, NULL, help, NULL);
  multiply(opstat_define("warm-up", ""), 0);

  touch_in(opstat_define("load", ""), 50);
  for (int inference = 0; inference < INFERENCES; ++inference) {
    opstat_phase(inference ? "decode" : "prefill");
    opstat_iteration_begin();
    opstat_begin(block);
    touch(3);
    multiply(shaped, 20);
    opstat_end(block);
    touch_in(softmax, 2);
    opstat_iteration_end();
  }
  opstat_phase("");
  pthread_join(helper, NULL);

  const opstat_op shared = plugin_define();
  opstat_begin(shared);
  plugin_end(shared);
  return 0;
}
