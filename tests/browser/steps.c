// Does what its arguments say: +NAME begins an op, ~NAME an estimated one, and - ends one; fN has
// N faults, sN sleeps N ms, and wFLOPS,BYTES states the open op's work.
#include <opstat/adapter.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void fault(size_t pages) {
  const size_t page = (size_t)getpagesize();
  for (size_t done = 0; done < pages; ++done) {
    volatile char* fresh = mmap(NULL, page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fresh == MAP_FAILED) abort();
    *fresh = 1;
    munmap((void*)fresh, page);
  }
}

int main(int argc, char** argv) {
  enum { kDeepest = 8 };
  opstat_op nest[kDeepest] = {0};
  int depth = 0;
  for (int index = 1; index < argc; ++index) {
    const char step = argv[index][0];
    const char* rest = argv[index] + 1;
    if ((step == '+' || step == '~') && depth < kDeepest) {
      nest[depth] = opstat_define(rest, rest);
      if (step == '~') opstat_set_role(nest[depth], OPSTAT_ESTIMATED);
      opstat_begin(nest[depth++]);
    } else if (step == '-' && depth > 0) {
      opstat_end(nest[--depth]);
    } else if (step == 'f') {
      fault(strtoul(rest, NULL, 10));
    } else if (step == 'w' && depth > 0) {
      char* comma = NULL;
      const uint64_t flops = strtoull(rest, &comma, 10);
      opstat_work(nest[depth - 1], flops, strtoull(comma + 1, NULL, 10));
    } else if (step == 's') {
      usleep((useconds_t)(1000 * strtoul(rest, NULL, 10)));
    } else {
      return 2;
    }
  }
  return 0;
}
