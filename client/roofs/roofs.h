// This machine's limits of arithmetic and of memory. docs/roofs.md has the method.
#pragma once

#include <string>
#include <vector>

#include "os/error.h"

namespace opstat::client::roofs {

// In thousands of millions a second, for all threads together.
struct Speed {
  double best = 0;
  double median = 0;           // of the trials
  bool was_disturbed = false;  // even the best one
};

struct ComputeRoof {
  std::string isa;
  std::string type;
  size_t threads = 0;
  Speed gops;
};

struct MemoryRoof {
  std::string level;
  size_t threads = 0;
  size_t bytes = 0;     // that the threads read together, again and again
  size_t capacity = 0;  // that they can hold in the level; 0 for DRAM
  Speed gbps;
};

struct Roofs {
  std::vector<ComputeRoof> compute;
  std::vector<MemoryRoof> memory;
  bool is_noisy = false;
  std::vector<std::string> notes;
};

// It keeps all the CPUs that this process may use busy for a few seconds.
Result<Roofs> measure_roofs();

}  // namespace opstat::client::roofs
