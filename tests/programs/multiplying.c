// The ops "floats", "integers" and "adding" each run one loop for 0.1 s of CPU time, and a copy
// is then left for 0.2 s. The program is built without symbols.
//   multiplying file       runs the loops where they are
//   multiplying generated  runs copies of them, and unmaps those just before it ends
//   multiplying forked     does the same in a child
//   multiplying replaced   puts each copy at the address of the one before
//   multiplying closed     forbids its user to read its memory
// With a second argument, it runs the ops again and again until it gets some input.
#define _GNU_SOURCE
#include <opstat/opstat.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { kLoops = 3, kLoopBytes = 64, kSpacing = 1 << 22, kReserved = kLoops * kSpacing };

// Each takes its number of turns. Their instructions have the same lengths.
#ifdef __x86_64__
#define LOOP(BODY) ".p2align 6\n1: " BODY "\ndec %rdi\njnz 1b\nret\n"
#define LOOPS LOOP("ds mulps %xmm8,%xmm8") LOOP("pmaddubsw %xmm1,%xmm0") LOOP("paddd %xmm8,%xmm0")
#else
#define LOOP(BODY) ".p2align 6\n1: " BODY "\nsubs x0,x0,1\nb.ne 1b\nret\n"
#define LOOPS                                                                                 \
  ".arch armv8.2-a+dotprod\n" LOOP("fmla v0.4s,v1.4s,v2.4s") LOOP("sdot v0.4s,v1.16b,v2.16b") \
      LOOP("add v0.4s,v1.4s,v2.4s")
#endif
__asm__(".pushsection .text\n.p2align 6\nloops:\n" LOOPS ".p2align 6\n.popsection");
extern char loops[] __attribute__((visibility("hidden")));

static void run(int index, char* code) {
  static const char* const kNames[kLoops] = {"floats", "integers", "adding"};
  const opstat_op op = opstat_define(kNames[index], "");
  for (const clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) {
    opstat_begin(op);
    ((void (*)(long))code)(200000);
    opstat_end(op);
  }
}

static int pages_in_memory(char* start) {
  unsigned char states[kReserved / 4096] = {0};
  int count = 0;
  mincore(start, kReserved, states);
  for (size_t page = 0; page < sizeof states; ++page) count += states[page] & 1;
  return count;
}

int main(int argc, char** argv) {
  const char* way = argc > 1 ? argv[1] : "file";
  if (strcmp(way, "forked") == 0 && fork() != 0) return wait(NULL) < 0;
  char* room =
      mmap(NULL, kReserved, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(room, kReserved, MADV_NOHUGEPAGE);
  if (strcmp(way, "closed") == 0) prctl(PR_SET_DUMPABLE, 0);
  struct pollfd input = {STDIN_FILENO, POLLIN, 0};
  do {
    for (int index = 0; index < kLoops; ++index) {
      char* code = loops + index * kLoopBytes;
      if (strcmp(way, "file") != 0) {
        code = memcpy(strcmp(way, "replaced") ? room + index * kSpacing : room, code, kLoopBytes);
        __builtin___clear_cache(code, code + kLoopBytes);
      }
      run(index, code);
      if (strcmp(way, "file") != 0) usleep(200000);
    }
    printf("%d pages\n", pages_in_memory(room));
    (void)fflush(stdout);
  } while (argc > 2 && poll(&input, 1, 0) == 0);
  return munmap(room, kReserved);
}
