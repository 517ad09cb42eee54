/* A kernel to tune: build it as it is, and again with -DTILE=16. */
#include <opstat/opstat.h>
#include <stdio.h>

enum { kSide = 1024 };
#ifndef TILE
#define TILE kSide
#endif

static float from[kSide][kSide], to[kSide][kSide];

static void scale(float factor) {
  for (int y = 0; y < kSide; ++y)
    for (int x = 0; x < kSide; ++x) from[y][x] = factor * to[y][x] + 1;
}

static void transpose(void) {
  for (int top = 0; top < kSide; top += TILE)
    for (int left = 0; left < kSide; left += TILE)
      for (int y = top; y < top + TILE; ++y)
        for (int x = left; x < left + TILE; ++x) to[x][y] = from[y][x];
}

int main(void) {
  const opstat_op scaling = opstat_define("scale", "Mul");
  const opstat_op transposing = opstat_define("transpose", "Transpose");
  for (int inference = 0; inference < 11; ++inference) {
    opstat_iteration_begin();
    opstat_begin(scaling);
    scale(0.5F);
    opstat_end(scaling);
    opstat_begin(transposing);
    transpose();
    opstat_end(transposing);
    opstat_iteration_end();
  }
  printf("%g\n", (double)to[1][2]);
}
