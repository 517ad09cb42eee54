/* OpenMP's workers, with no markers of their own, each run a million instructions in a call. */
#include <opstat/opstat.h>

#include "instructions.h"

int main(void) {
  const opstat_op op = opstat_define("region", "");
  for (int i = 0; i < 10; ++i) {
    opstat_begin(op);
#pragma omp parallel num_threads(3)
    run_instructions(1000000);
    opstat_end(op);
  }
  return 0;
}
