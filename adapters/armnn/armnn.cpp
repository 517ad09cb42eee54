// Marks the events of Arm NN's profiler, in its library and in each of its back ends.
//
// Arm NN asks its profiler whether it is on, and if so begins an event. The adapter always says
// yes, and passes an event on only if the true answer was yes too: the profiler keeps each one for
// good.
//
// Inferences end with their event, not with a wrapper's return, since Arm NN's destructors end
// events also when EnqueueWorkload throws.
#include <opstat/adapter.h>

#include <climits>

#include "adapters/armnn/layer.h"
#include "adapters/armnn/network.h"
#include "adapters/common/choice.h"
#include "adapters/loader/hook.h"
#include "adapters/registry.h"

namespace opstat::adapters {
namespace armnn {
namespace {

constexpr const char* kIsEnabled = "_ZN5armnn8Profiler18IsProfilingEnabledEv";
constexpr const char* kBeginEvent =
    "_ZN5armnn8Profiler10BeginEventERKNS_9BackendIdERKNSt7__cxx1112basic_stringIcSt11char_"
    "traitsIcESaIcEEEOSt6vectorISt10unique_ptrINS_10InstrumentESt14default_deleteISE_EESaISH_EE";
constexpr const char* kEndEvent = "_ZN5armnn8Profiler8EndEventEPNS_5EventE";
constexpr const char* kLoad =
    "_ZN5armnn13LoadedNetworkC1ESt10unique_ptrINS_16OptimizedNetworkESt14default_deleteIS2_"
    "EERKNS_18INetworkPropertiesERNS_9profiling16ProfilingServiceE";
constexpr const char* kRunWorkloads =
    "_ZN5armnn13LoadedNetwork7ExecuteERSt10unique_ptrINS_9profiling22TimelineUtilityMethodsESt14"
    "default_deleteIS3_EENS2_13ProfilingGuidE";
constexpr const char* kUnload = "_ZN5armnn13LoadedNetworkD1Ev";
constexpr const char* kGetFactory = "_ZNK5armnn13LoadedNetwork18GetWorkloadFactoryERKNS_5LayerE";

// --format armnn gives an op this name, which is the one in Arm NN's own profile.
constexpr const char* kEventDetail = "Arm NN event";

struct {
  bool (*is_enabled)(void*);
  void* (*manager)();
  void* (*of_thread)(void*);
} profilers;

enum class Scope : uint8_t { kOther, kInference, kExecute };

struct OpenEvent {
  Scope scope = Scope::kOther;
  opstat_op op = 0;
};

struct Thread {
  std::array<OpenEvent, 8> events{};  // deeper ones are not marked; Arm NN's go four deep
  size_t depth = 0;
  Network* network = nullptr;
  size_t workloads = 0;  // begun in this inference
};
thread_local Thread thread;

Memo event_ops;
char unrecorded;  // its address is the event that Arm NN's profiler has not seen

// For an event that is no known layer's. A workload is told from its like by its place.
opstat_op op_of_event(std::string_view name, std::optional<size_t> position) {
  const char* prefix = thread.network ? thread.network->model->prefix : "";
  Hash hash;
  hash.text(prefix).text(name).number(position.value_or(SIZE_MAX));
  return event_ops.find(hash, [&] {
    const Text<> event(name);
    Text<> full(prefix, name);
    if (position) full.add("_", *position);
    const opstat_op op = opstat_define(full.c_str(), position ? event.c_str() : "");
    opstat_detail(op, kEventDetail, event.c_str());
    return op;
  });
}

opstat_op op_of_workload(std::string_view name) {
  const size_t position = thread.workloads++;
  Network* network = thread.network;
  if (!network || network->is_out_of_step || position >= network->workloads.size())
    return op_of_event(name, position);
  Network::Workload& workload = network->workloads[position];
  if (!workload.has_run.load(std::memory_order_relaxed) && !workload.has_run.exchange(true))
    opstat_detail(workload.op, kEventDetail, Text<>(name).c_str());
  return workload.op;
}

OpenEvent begin_event(const void* profiler, std::string_view name) {
  const OpenEvent outer = thread.depth ? thread.events[thread.depth - 1] : OpenEvent();
  if (!thread.depth && name == "EnqueueWorkload") {
    thread.network = network_of(profiler);
    thread.workloads = 0;
    opstat_inference_begin(thread.network && thread.network->model->starts());
    return {Scope::kInference};
  }
  const bool executes = outer.scope == Scope::kInference && name == "Execute";
  const OpenEvent event =
      outer.scope == Scope::kExecute && name != "Working Memory Allocation"
          ? OpenEvent{Scope::kOther, op_of_workload(name)}
          : OpenEvent{executes ? Scope::kExecute : Scope::kOther, op_of_event(name, {})};
  opstat_begin(event.op);
  return event;
}

void end_event(OpenEvent event) {
  opstat_end(event.op);
  if (event.scope != Scope::kInference) return;
  opstat_inference_end();
  thread.network = nullptr;
}

// Another back end may have workloads without an event too. An inference that fails shows nothing.
bool on_execute(bool (*original)(void*, void*, uint64_t), void* loaded_network, void* timeline,
                uint64_t guid) {
  const bool succeeded = original(loaded_network, timeline, guid);
  Network* network = thread.network;
  if (succeeded && network && thread.workloads != network->workloads.size() &&
      !network->is_out_of_step.exchange(true)) {
    opstat_note(
        "A network of Arm NN has not one event for each layer, so in its first inference the "
        "layers' names may be wrong. The later ones have their workloads' names.");
  }
  return succeeded;
}

bool on_is_enabled(bool (* /*original*/)(void*), void* /*profiler*/) { return true; }

void* on_begin_event(void* (*original)(void*, void*, const String&, void*), void* profiler,
                     void* backend, const String& name, void* instruments) {
  void* event =
      profilers.is_enabled(profiler) ? original(profiler, backend, name, instruments) : &unrecorded;
  if (thread.depth < thread.events.size())
    thread.events[thread.depth] = begin_event(profiler, name.view());
  ++thread.depth;
  return event;
}

void on_end_event(void (*original)(void*, void*), void* profiler, void* event) {
  if (thread.depth && --thread.depth < thread.events.size()) end_event(thread.events[thread.depth]);
  if (event != &unrecorded) original(profiler, event);
}

// armnn::INetworkProperties
struct Properties {
  const void* functions;
  bool imports;
  bool exports;
};

void on_load(void (*original)(void*, void*, const Properties&, void*), void* network, void* graph,
             const Properties& properties, void* service) {
  begin_loading(properties.imports);
  original(network, graph, properties, service);
  // The constructor has made its profiler this thread's.
  end_loading(network, profilers.of_thread(profilers.manager()));
}

void* on_get_factory(void* (*original)(void*, void*), void* network, void* layer) {
  meet_layer(layer);
  return original(network, layer);
}

void on_unload(void (*original)(void*), void* network) {
  unload(network);
  original(network);
}

template <auto kWrapper>
bool hook(const Module& module, std::string_view name) {
  bool found = false;
  bool all = true;
  module.for_each_import([&](const Import& import) {
    if (import.name != name) return;
    found = true;
    all = Hook<kWrapper>::install(module, import) && all;
  });
  return found && all;
}

// In this order, so that whichever fails, the profiler gets whole events and only those it wants.
bool hook_events(const Module& module) {
  return hook<on_end_event>(module, kEndEvent) && hook<on_begin_event>(module, kBeginEvent) &&
         hook<on_is_enabled>(module, kIsEnabled);
}

// The library has no function that tells its version, and the layouts here are those of ABI 22.
bool is_20_08(const Module& library) {
  std::array<char, PATH_MAX> path{};
  if (!realpath(library.path(), path.data())) return false;
  const std::string_view name = file_name(path.data());
  return name == "libarmnn.so.22" || name.starts_with("libarmnn.so.22.");
}

bool hook_library(const Module& library) {
  decltype(profilers) its{};
  if (profilers.is_enabled || !is_20_08(library) || !library.find(kIsEnabled, its.is_enabled) ||
      !library.find("_ZN5armnn15ProfilerManager11GetInstanceEv", its.manager) ||
      !library.find("_ZN5armnn15ProfilerManager11GetProfilerEv", its.of_thread) ||
      !learn_layers(library))
    return false;
  profilers = its;
  library.keep_loaded();
  if (!hook_events(library)) return false;
  // Without these, rows have their workloads' names.
  if (hook<on_load>(library, kLoad) && hook<on_unload>(library, kUnload) &&
      hook<on_execute>(library, kRunWorkloads))
    hook<on_get_factory>(library, kGetFactory);
  opstat_runtime("Arm NN", "20.08");
  return true;
}

}  // namespace
}  // namespace armnn

void hook_armnn(const Module& module) {
  if (module.is_called("libarmnn.so")) {
    if (!armnn::hook_library(module)) {
      complain(module.path(),
               " is not Arm NN 20.08, the one that opstat understands, or is the second in this "
               "process; its layers are not marked");
    }
    return;
  }
  if (!armnn::profilers.is_enabled) return;
  bool has_events = false;
  module.for_each_import(
      [&](const Import& import) { has_events = has_events || import.name == armnn::kBeginEvent; });
  if (has_events &&
      module.symbol(armnn::kIsEnabled) == reinterpret_cast<void*>(armnn::profilers.is_enabled))
    armnn::hook_events(module);
}

}  // namespace opstat::adapters
