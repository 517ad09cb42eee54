// The loaded networks. A profiler's event has only the name of its workload's class; but a network
// runs one workload for each layer, in the order in which it made them, so its place tells its
// layer.
#pragma once

#include <opstat/opstat.h>

#include <atomic>
#include <span>

#include "adapters/common/models.h"

namespace opstat::adapters::armnn {

struct Network {
  struct Workload {
    opstat_op op;
    std::atomic<bool> has_run;
  };

  Model* model;
  std::span<Workload> workloads;     // those that have an event
  std::atomic<bool> is_out_of_step;  // its events were not one for each of those
};

// Enclose LoadedNetwork's constructor, on one thread. If that throws, the end does not come.
void begin_loading(bool imports_inputs);
void end_loading(const void* loaded_network, const void* profiler);
// The constructor goes through its layers twice: for their tensors, and then for their workloads.
void meet_layer(const void* layer);

void unload(const void* loaded_network);

// Each has a profiler of its own. Null if there was no room for it.
Network* network_of(const void* profiler);

}  // namespace opstat::adapters::armnn
