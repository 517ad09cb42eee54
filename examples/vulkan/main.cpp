// A toy decoder in two Vulkan compute shaders, annotated for opstat:
//   opstat run --gpu-capture step.rdc -- vulkan-attention [TOKENS]
// Inference N attends to N tokens, so its first dispatch has N workgroups.
#include <opstat/opstat.h>

#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <stdexcept>

#include "gpu.h"
#include "mix.comp.h"
#include "scores.comp.h"

namespace {

constexpr uint32_t kMostTokens = 1024;
constexpr uint32_t kWidth = 64;

// As the shaders have it.
struct Memory {
  float scores[kMostTokens];
  float rows[kMostTokens + 1][kWidth];
};

// Returns the sum of the last row.
double decode(uint32_t steps) {
  Gpu gpu(sizeof(Memory));
  VkPipeline scores = gpu.compile(scores_spirv);
  VkPipeline mix = gpu.compile(mix_spirv);
  Memory& memory = *static_cast<Memory*>(gpu.memory());
  for (uint32_t i = 0; i < kWidth; ++i) memory.rows[0][i] = static_cast<float>(i) / kWidth;

  const opstat_op scores_op = opstat_define("attention/scores", "Dispatch");
  const opstat_op mix_op = opstat_define("attention/mix", "Dispatch");
  for (uint32_t tokens = 1; tokens <= steps; ++tokens) {
    opstat_iteration_begin();  // --gpu-capture takes what is submitted from here to the end
    opstat_begin(scores_op);
    gpu.dispatch(scores, tokens, tokens);
    opstat_end(scores_op);
    opstat_begin(mix_op);
    gpu.dispatch(mix, 1, tokens);
    opstat_end(mix_op);
    opstat_iteration_end();
  }
  return std::accumulate(memory.rows[steps], memory.rows[steps] + kWidth, 0.0);
}

}  // namespace

int main(int argc, char** argv) {
  char* end = nullptr;
  const long tokens = argc > 1 ? std::strtol(argv[1], &end, 10) : 21;
  if (argc > 2 || (end && *end) || tokens < 1 || tokens > kMostTokens) {
    static_cast<void>(std::fputs("Usage: vulkan-attention [TOKENS (21, at most 1024)]\n", stderr));
    return 2;
  }
  try {
    std::printf("%ld tokens; the last row sums to %.6f\n", tokens,
                decode(static_cast<uint32_t>(tokens)));
  } catch (const std::runtime_error& error) {
    static_cast<void>(std::fprintf(stderr, "vulkan-attention: %s\n", error.what()));
    return 1;
  }
}
