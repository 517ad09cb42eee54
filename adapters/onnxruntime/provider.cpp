#include "adapters/onnxruntime/provider.h"

#include <opstat/adapter.h>

#include <new>

#include "adapters/loader/changes.h"
#include "adapters/onnxruntime/api.h"
#include "adapters/onnxruntime/node.h"
#include "adapters/onnxruntime/pool.h"
#include "adapters/onnxruntime/profiler_cost.h"

namespace opstat::adapters::ort {
namespace {

// The factory and what it makes are tables of functions for the runtime, with our own fields after.
// Zeros stand for the functions that are optional.
struct Factory;
struct Provider;

// OrtEpProfilerImpl
struct Profiler {
  uint32_t version;
  void (*release)(Profiler*);
  Status* (*start)(Profiler*, int64_t offset_ns);
  Status* (*start_event)(Profiler*, uint64_t id);
  Status* (*stop_event)(Profiler*, uint64_t id, const void* event);
  Status* (*end)(Profiler*, void* events);

  Provider* provider;
  std::atomic<bool> has_events;
};

// OrtEp
struct Provider {
  uint32_t version;
  const char* (*name)(const Provider*);
  Status* (*take_nodes)(Provider*, const void* graph, void* taken);
  void* optional[5];
  Status* (*on_run_start)(Provider*, const void* options);
  Status* (*on_run_end)(Provider*, const void* options, bool synchronise);
  void* more_optional[6];
  Status* (*create_profiler)(Provider*, Profiler**);
  void* later[32];

  const Factory* factory;
  Model* model;
  std::atomic<uint32_t> runs;
};

// OrtEpFactory
struct Factory {
  uint32_t version;
  const char* (*name)(const Factory*);
  const char* (*vendor)(const Factory*);
  Status* (*list_devices)(Factory*, const void* const* hardware, size_t count, void** devices,
                          size_t room, size_t* listed);
  Status* (*create_provider)(Factory*, const void*, const void*, size_t, const void*, const void*,
                             Provider**);
  void (*release_provider)(Factory*, Provider*);
  uint32_t (*vendor_id)(const Factory*);
  const char* (*own_version)(const Factory*);
  void* optional;
  Status* (*create_allocator)(Factory*, const void*, const void*, void**);
  void (*release_allocator)(Factory*, void*);
  Status* (*create_transfer)(Factory*, void**);
  bool (*has_streams)(const Factory*);
  void* later[32];

  void** api;
  void** provider_api;
};

// An event is named only at its end, but its kind follows from the one around it: in a run is an
// executor, in that are nodes, and in a node such as Loop is an executor again.
enum class Kind : uint8_t { kOther, kRun, kExecutor, kNode };

struct Thread {
  struct Event {
    Kind kind;
    Provider* provider;
  };

  Kind top() const {
    return depth > 0 && depth <= open.size() ? open[depth - 1].kind : Kind::kOther;
  }
  void push(Kind kind, Provider* provider) {
    if (depth++ < open.size()) open[depth - 1] = {kind, provider};
  }
  Kind pop() {
    const Kind kind = top();
    depth -= depth > 0;
    return kind;
  }

  std::array<Event, 64> open{};
  size_t depth = 0;
  // The depths at which runs were entered. A run that fails may leave events open above its own.
  std::array<uint8_t, 8> entered_at{};
  size_t entered = 0;
  InferencePlan plan;  // for the next run
  ProfilerCost cost;
  uint64_t nodes_in_run = 0;
  uint32_t ignored_runs = 0;  // open ones, of a session that has outlived opstat.profile()
  uint64_t next_model = 0;
  std::array<char, 80> next_name{};
};
thread_local Thread thread;
void** pythons_api = nullptr;

// What a node is called until its end, and so what the nodes of its subgraph are listed under.
opstat_op unnamed_node() {
  static std::atomic<opstat_op> op = 0;
  if (!op) op = opstat_define("(subgraph)", "");
  return op;
}

Status* start_event(Profiler* profiler, uint64_t /*id*/) {
  // A run that is parallel has its nodes on other threads than its first event.
  const bool for_another =
      profiler->has_events.exchange(true) && profiler->provider->runs > 0 && thread.depth == 0;
  // The event of a run that is rejected never stops, so none outside a run may be kept.
  if (thread.depth == 0 && !for_another) return nullptr;
  if (for_another && has_budget()) {
    opstat_note(
        "--overhead may not hold for ONNX Runtime's parallel execution mode, where the hook's cost "
        "is not measured in full.");
  }
  const Kind outer = thread.top();
  thread.push(outer == Kind::kExecutor || for_another ? Kind::kNode
              : outer == Kind::kOther                 ? Kind::kOther
                                                      : Kind::kExecutor,
              profiler->provider);
  if (thread.top() != Kind::kNode) return nullptr;
  thread.cost.begin_node();
  opstat_begin(unnamed_node());
  constexpr uint64_t kManyNodes = 20'000;
  if (thread.depth > 1 && ++thread.nodes_in_run == kManyNodes) {
    opstat_note(
        "A run has over 20,000 calls. ONNX Runtime's profiler, which marks them, holds 2.5 kB for "
        "each until the run ends.");
  }
  return nullptr;
}

Status* stop_event(Profiler* profiler, uint64_t /*id*/, const void* event) {
  if (thread.pop() != Kind::kNode) return nullptr;
  thread.cost.end_node();
  const Factory& factory = *profiler->provider->factory;
  const Event ended{event, factory.api, factory.provider_api};
  Node node{ended.read(nullptr), ended.read("op_name"), ended.read("input_type_shape"), ended};
  if (constexpr std::string_view kSuffix = "_kernel_time"; node.name.ends_with(kSuffix)) {
    node.name.remove_suffix(kSuffix.size());
  } else {
    opstat_note(
        "This ONNX Runtime nests its events in a way that opstat does not understand, so nodes may "
        "be missing.");
  }
  const opstat_op op = op_of(node, *profiler->provider->model);
  opstat_end_as(op ? op : unnamed_node());
  return nullptr;
}

Status* on_run_start(Provider* provider, const void* /*options*/) {
  if (changes_are_out() || thread.ignored_runs > 0) {
    ++thread.ignored_runs;
    return nullptr;
  }
  if (thread.top() ==
      Kind::kNode) {  // the run's own event, taken for a node of another thread's run
    thread.open[thread.depth - 1].kind = Kind::kOther;
    opstat_end_as(opstat_define("model_run", ""));
  }
  thread.push(Kind::kRun, provider);
  thread.nodes_in_run = 0;
  ++provider->runs;
  thread.cost.begin_run();
  begin_inference(std::exchange(thread.plan, {}), provider->model->starts());
  return nullptr;
}

Status* on_run_end(Provider* provider, const void* /*options*/, bool /*synchronise*/) {
  if (thread.ignored_runs > 0) {
    --thread.ignored_runs;
    return nullptr;
  }
  thread.cost.end_run();
  end_inference();
  --provider->runs;
  thread.pop();
  return nullptr;
}

// There is no operator new without libstdc++. With no memory left, the runtime fails first.
template <typename Table>
Table* allocate() {
  void* memory = std::malloc(sizeof(Table));
  if (!memory) std::abort();
  auto* table = new (memory) Table{};
  table->version = kVersion;
  return table;
}

template <typename... Arguments>
Status* do_nothing(Arguments... /*any*/) {
  return nullptr;
}

Status* create_profiler(Provider* provider, Profiler** out) {
  Profiler& profiler = *(*out = allocate<Profiler>());
  profiler.release = [](Profiler* done) { std::free(done); };
  profiler.start = do_nothing;
  profiler.start_event = start_event;
  profiler.stop_event = stop_event;
  profiler.end = do_nothing;
  profiler.provider = provider;
  return nullptr;
}

Status* create_provider(Factory* factory, const void* /*devices*/, const void* /*metadata*/,
                        size_t /*count*/, const void* /*options*/, const void* /*logger*/,
                        Provider** out) {
  Provider& provider = *(*out = allocate<Provider>());
  provider.name = [](const Provider*) { return kProviderName; };
  provider.take_nodes = do_nothing;
  provider.on_run_start = on_run_start;
  provider.on_run_end = on_run_end;
  provider.create_profiler = create_profiler;
  provider.factory = factory;
  restart_all_series();
  provider.model = &claim_model(thread.next_model, thread.next_name.data());
  return nullptr;
}

Status* list_devices(Factory* factory, const void* const* hardware, size_t count, void** devices,
                     size_t room, size_t* listed) {
  constexpr int kCpu = 0;
  *listed = 0;
  for (size_t index = 0; index < count && room > 0; ++index) {
    if (kHardwareType(factory->api, hardware[index]) != kCpu) continue;
    *listed = 1;
    return kCreateProviderDevice(factory->provider_api, factory, hardware[index], nullptr, nullptr,
                                 devices);
  }
  return nullptr;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): the runtime's name
OPSTAT_EXPORT Status* CreateEpFactories(const char* name, const Base* base, const void* /*logger*/,
                                        Factory** factories, size_t /*room*/, size_t* count) {
  Factory& factory = *(factories[0] = allocate<Factory>());
  *count = 1;
  factory.name = [](const Factory*) { return kProviderName; };
  factory.vendor = [](const Factory*) { return "opstat"; };
  factory.list_devices = list_devices;
  factory.create_provider = create_provider;
  factory.release_provider = [](Factory*, Provider* provider) {
    provider->model->in_use = false;
    std::free(provider);
  };
  factory.vendor_id = [](const Factory*) { return uint32_t{0}; };
  factory.own_version = [](const Factory*) { return "1.0.0"; };
  factory.create_allocator = [](Factory*, const void*, const void*, void** none) -> Status* {
    return *none = nullptr, nullptr;
  };
  factory.release_allocator = [](Factory*, void*) {};
  factory.create_transfer = [](Factory*, void** none) -> Status* {
    return *none = nullptr, nullptr;
  };
  factory.has_streams = [](const Factory*) { return false; };
  factory.api = base->api(kVersion);
  factory.provider_api = kGetProviderApi(factory.api);
  if (std::strcmp(name, "opstat-python") == 0) pythons_api = factory.api;
  opstat_runtime("ONNX Runtime", base->version());
  if (const auto runtime = Module::at(base); runtime && mark_pools(*runtime)) {
    opstat_set_marked_pool(unnamed_node());
  } else {
    opstat_note(
        "The workers of this ONNX Runtime cannot be marked, so their work is unattributed while "
        "several runs are under way.");
  }
  return nullptr;
}

// NOLINTNEXTLINE(readability-identifier-naming): the runtime's name
OPSTAT_EXPORT Status* ReleaseEpFactory(Factory* factory) {
  std::free(factory);
  return nullptr;
}

// For _opstat_adapters/onnxruntime.py, since Python's RunOptions have no such setting.
OPSTAT_EXPORT void opstat_onnxruntime_profile(void* run_options) {
  if (Status* status = kEnableRunProfiling(pythons_api, run_options, kNoFile))
    kReleaseStatus(pythons_api, status);
}

}  // namespace opstat::adapters::ort

namespace opstat::adapters {

bool enter_onnxruntime_run(const void* session, size_t size, bool may_skip) {
  ort::Thread& thread = ort::thread;
  if (thread.entered == 0) thread.ignored_runs = 0;  // a run that fails has no end
  if (thread.entered++ < thread.entered_at.size())
    thread.entered_at[thread.entered - 1] = static_cast<uint8_t>(thread.depth);
  if (!may_skip && has_budget()) {
    opstat_note(
        "--overhead does not hold for ONNX Runtime runs that are asynchronous, profiled, or given "
        "RunOptions. All their nodes are marked.");
  }
  thread.plan = may_skip
                    ? plan_inference({Hash().number(reinterpret_cast<uintptr_t>(session)), size})
                    : InferencePlan{};
  return thread.plan.marks_ops;
}

void leave_onnxruntime_run() {
  using ort::Kind;
  ort::thread.cost.end_profile();
  ort::thread.plan = {};
  if (--ort::thread.entered >= ort::thread.entered_at.size()) return;
  const size_t depth = ort::thread.entered_at[ort::thread.entered];
  while (ort::thread.depth > depth) {
    if (ort::thread.top() == Kind::kRun) {
      ort::on_run_end(ort::thread.open[ort::thread.depth - 1].provider, nullptr, false);
    } else if (ort::thread.pop() == Kind::kNode) {
      opstat_end_as(opstat_define("model_run", ""));
    }
  }
}

void opstat_onnxruntime_expect(const char* path, const char* contents, size_t bytes) {
  constexpr size_t kEnough = size_t{1} << 20;
  const std::string_view name = path ? file_name(path) : "model";
  ort::thread.next_model =
      Hash()
          .number(bytes)
          .text(path ? path : std::string_view(contents, std::min(bytes, kEnough)))
          .value();
  ort::thread.next_name = {};
  std::copy_n(name.data(), std::min(name.size(), ort::thread.next_name.size() - 1),
              ort::thread.next_name.data());
}

}  // namespace opstat::adapters
