#include <opstat/opstat.h>
#include <string.h>
char memory[16 << 20] __attribute__((aligned(4096)));

int main(void) {
  const opstat_op fill = opstat_define("fill", "memset");
  opstat_begin(fill);
  memset(memory, 1, sizeof memory); /* one page fault for each page */
  opstat_end(fill);
}
