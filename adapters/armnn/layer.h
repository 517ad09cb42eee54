// What a layer of Arm NN 20.08 is called, and what it computes.
#pragma once

#include <opstat/opstat.h>

#include "adapters/common/memo.h"
#include "adapters/common/text.h"
#include "adapters/loader/module.h"

namespace opstat::adapters::armnn {

// The start of libstdc++'s std::string.
struct String {
  std::string_view view() const { return {bytes, size}; }

  const char* bytes;
  size_t size;
};

// Finds Layer's functions in libarmnn. False if one is missing.
bool learn_layers(const Module& library);

// Use it while its network is being loaded, and before its workload is made: that frees its
// weights.
class Layer {
 public:
  explicit Layer(const void* layer) : layer_(layer) {}

  struct Kind {
    Text<64> type;
    Text<64> backend;
  };

  const char* name() const;
  Kind kind() const;
  // Adds what tells one network from another.
  void add_to(Hash& identity) const;
  // Gives the op its tensors, its parameters and its arithmetic.
  void describe(opstat_op op, std::string_view type) const;

 private:
  const void* layer_;
};

}  // namespace opstat::adapters::armnn
