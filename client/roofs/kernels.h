// The loops that reach a CPU's limits. Each architecture has a file of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace opstat::client::roofs {

// It multiplies and adds in registers, into so many sums that none waits for another.
struct PeakKernel {
  const char* isa;
  const char* type;       // of the factors
  uint64_t ops_in_round;  // a multiplication and an addition are two
  void (*run)(uint64_t rounds);
};

// Those that this CPU and Linux can run.
std::vector<PeakKernel> peak_kernels();

// It reads memory with the widest loads, in one or several streams. The start must be a multiple of
// 64, and the size one of kReadUnit.
using ReadKernel = void (*)(const std::byte* start, size_t bytes);
inline constexpr size_t kReadUnit = 4096;

// The first has one stream and no prefetching.
std::vector<ReadKernel> read_kernels();

}  // namespace opstat::client::roofs
