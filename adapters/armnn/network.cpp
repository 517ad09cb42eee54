#include "adapters/armnn/network.h"

#include <opstat/adapter.h>

#include <cstdlib>
#include <utility>

#include "adapters/armnn/layer.h"

namespace opstat::adapters::armnn {
namespace {

// It takes no lock: a thread looks into no other entry than that of the network which it runs.
struct Loaded {
  std::atomic<const void*> loaded_network = nullptr;  // null while the entry is free
  std::atomic<const void*> profiler = nullptr;        // set once the network is whole
  Network network{};
};
std::array<Loaded, 1024> all_loaded;

struct Loading {
  bool imports_inputs = false;
  const void* first_layer = nullptr;
  size_t layers = 0;
  size_t described = 0;
  uint64_t identity = 0;
  Model* model = nullptr;  // from the second pass on
  Network::Workload* workloads = nullptr;
  size_t workload_count = 0;
};
thread_local Loading loading;

void release(Model* model, Network::Workload* workloads) {
  if (model) model->in_use = false;
  std::free(workloads);
}

void forget(Loaded& entry) {
  entry.profiler = nullptr;
  release(entry.network.model, entry.network.workloads.data());
  entry.loaded_network = nullptr;
}

bool has_event(const Layer::Kind& kind) {
  const std::string_view type = kind.type.c_str();
  if (type == "Input") return !loading.imports_inputs;
  if (std::string_view(kind.backend.c_str()) != "CpuRef" ||
      (type != "Lstm" && type != "QLstm" && type != "Quantize" && type != "Rank"))
    return true;
  opstat_note(Text<>("Arm NN's profiler has no event for a ", type,
                     " layer, so that counts for Execute itself.")
                  .c_str());
  return false;
}

// Names are optional, and need not differ.
opstat_op define_layer(const Layer& layer, const char* type, size_t position) {
  const char* prefix = loading.model->prefix;
  const Text<1100> name(*layer.name() ? layer.name() : type);
  if (*layer.name()) {
    const opstat_op op = opstat_define(Text<>(prefix, name.c_str()).c_str(), type);
    if (std::none_of(loading.workloads, loading.workloads + loading.workload_count,
                     [&](const Network::Workload& earlier) { return earlier.op == op; }))
      return op;
  }
  return opstat_define(Text<>(prefix, name.c_str(), "_", position).c_str(), type);
}

}  // namespace

void begin_loading(bool imports_inputs) {
  release(loading.model, loading.workloads);
  loading = {.imports_inputs = imports_inputs};
}

void meet_layer(const void* address) {
  const Layer layer(address);
  if (!loading.model && address != loading.first_layer) {
    if (!loading.layers++) loading.first_layer = address;
    Hash hash;
    layer.add_to(hash.number(loading.identity));
    loading.identity = hash.value();
    return;
  }
  if (!loading.model) {
    loading.model = &claim_model(loading.identity, "network");
    loading.workloads =
        static_cast<Network::Workload*>(std::calloc(loading.layers, sizeof(Network::Workload)));
  }
  const size_t position = loading.described++;
  if (!loading.workloads || position >= loading.layers) return;
  const Layer::Kind kind = layer.kind();
  if (!has_event(kind)) return;
  const opstat_op op = define_layer(layer, kind.type.c_str(), position);
  layer.describe(op, kind.type.c_str());
  loading.workloads[loading.workload_count++].op = op;
}

void end_loading(const void* loaded_network, const void* profiler) {
  const Loading done = std::exchange(loading, {});
  // Where the compiler has inlined a destructor, only its address's next owner shows that it ran.
  for (Loaded& entry : all_loaded) {
    if (entry.loaded_network == loaded_network || (profiler && entry.profiler == profiler))
      forget(entry);
  }
  for (Loaded& entry : all_loaded) {
    const void* none = nullptr;
    if (!done.workloads || !entry.loaded_network.compare_exchange_strong(none, loaded_network))
      continue;
    entry.network.model = done.model;
    entry.network.workloads = {done.workloads, done.workload_count};
    entry.network.is_out_of_step = false;
    entry.profiler = profiler;
    return;
  }
  release(done.model, done.workloads);
}

void unload(const void* loaded_network) {
  for (Loaded& entry : all_loaded) {
    if (entry.loaded_network == loaded_network) forget(entry);
  }
}

Network* network_of(const void* profiler) {
  for (Loaded& entry : all_loaded) {
    if (entry.profiler == profiler) return &entry.network;
  }
  return nullptr;
}

}  // namespace opstat::adapters::armnn
