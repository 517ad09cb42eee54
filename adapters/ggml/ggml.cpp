// Marks the nodes that ggml computes on the CPU, and llama.cpp's batches.
//
// Every thread of ggml's team runs the same loop over a graph: compute a part of a node, then wait
// at a barrier. So a node lasts from its start to the thread's next one. The public callback for
// nodes is not used, because it splits the graph and so turns fusion off.
#include <opstat/adapter.h>

#include "adapters/common/budget.h"
#include "adapters/common/choice.h"
#include "adapters/common/hook_cost.h"
#include "adapters/ggml/node.h"
#include "adapters/loader/hook.h"
#include "adapters/pools/region.h"
#include "adapters/registry.h"

namespace opstat::adapters {
namespace {

using ggml::Tensor;

// The threads of ggml's own pool, in a build without OpenMP, stay outside and mark nothing.
enum class Part : uint8_t { kOutside, kCaller, kWorker };

struct Thread {
  Part part = Part::kOutside;
  opstat_op node = 0;
  const Model* model = nullptr;
  ggml::Masks masks{};
};
thread_local Thread thread;

void end_node() {
  const opstat_op node = std::exchange(thread.node, 0);
  thread.part == Part::kWorker ? opstat_help_op_end(node) : opstat_end(node);
}

void begin_node(const Tensor& node, const Tensor* fused) {
  if (thread.part == Part::kOutside) return;
  if (thread.part == Part::kCaller) hook_cost.start();  // the workers' hooks run at the same time
  end_node();
  thread.node = ggml::op_of(node, fused, thread.model, thread.masks);
  thread.part == Part::kWorker ? opstat_help_op_begin(thread.node) : opstat_begin(thread.node);
  hook_cost.stop();
}

bool on_node(bool (*original)(void*, Tensor*), void* parameters, Tensor* node) {
  begin_node(*node, nullptr);
  return original(parameters, node);
}

void on_fused_nodes(void (*original)(void*, Tensor*, Tensor*), void* parameters, Tensor* first,
                    Tensor* second) {
  begin_node(*second, first);
  original(parameters, first, second);
}

int on_graph(int (*original)(void*, void*), void* graph, void* plan) {
  if (!marks_ops) return original(graph, plan);
  const Thread outer = std::exchange(thread, {Part::kCaller, 0, thread.model});
  const auto enter = [](const void* model) {
    thread = {Part::kWorker, 0, static_cast<const Model*>(model)};
  };
  const auto leave = [] {
    end_node();
    thread = {};
  };
  const WorkerHooks before = Region::set_worker_hooks({enter, leave, thread.model});
  begin_inference({}, false);
  const int status = original(graph, plan);
  end_node();
  end_inference();
  Region::set_worker_hooks(before);
  thread = outer;
  return status;
}

// Room for a struct ggml_cgraph.
struct GraphView {
  void* words[32];
};

struct {
  const char* (*backend_name)(void*);
  int (*node_count)(void*);
  Tensor* (*node)(void*, int);
  GraphView (*view)(void*, int, int);
} graphs;

// For ggml's other users, such as whisper.cpp: a graph is an inference, however it is split.
int on_schedule(int (*original)(void*, void*), void* scheduler, void* graph) {
  // Graphs with as many nodes are taken to be alike.
  const int nodes = graphs.node_count ? graphs.node_count(graph) : 0;
  begin_inference(plan_inference({Hash().number(nodes), 0, nodes == 0}), false);
  const int status = original(scheduler, graph);
  end_inference();
  return status;
}

int on_llamas_schedule(int (*original)(void*, void*), void* scheduler, void* graph) {
  if (!thread.model) {
    opstat_note(
        "llama.cpp ran graphs past the hook on its decode. Each such graph counts as an inference "
        "with no phase or tokens, and several models share their rows.");
  }
  return on_schedule(original, scheduler, graph);
}

// The BLAS back end runs its nodes in turn and fuses none, so it can be given one at a time.
int on_backend(int (*original)(void*, void*), void* backend, void* graph) {
  const std::string_view name = graphs.backend_name(backend);
  if (name != "BLAS" || !marks_ops) {
    if (name != "CPU" && name != "BLAS")
      opstat_note(Text<>("Nodes on ggml's back end ", name, " are not marked.").c_str());
    return original(backend, graph);
  }
  int status = 0;
  for (int index = 0; index < graphs.node_count(graph) && status == 0; ++index) {
    const Tensor& node = *graphs.node(graph, index);
    GraphView one = graphs.view(graph, index, index + 1);
    const opstat_scope scope(
        ggml::is_view(node) ? 0 : ggml::op_of(node, nullptr, thread.model, thread.masks));
    // It converts the weights on new threads, and the BLAS may have a pool of its own.
    if (!ggml::is_view(node)) opstat_expect_unmarked_workers();
    status = original(backend, &one);
  }
  return status;
}

// The start of struct llama_batch.
struct Batch {
  int32_t tokens;
  const void *ids, *embeddings, *positions, *sequence_counts;
  const int32_t* const* sequences;  // of each token; null if all are of one
};

// A server decodes one token for each of its clients in a batch, and a prompt's tokens are
// adjacent.
bool is_prefill(const Batch& batch) {
  for (int32_t index = 1; index < batch.tokens; ++index) {
    if (!batch.sequences || *batch.sequences[index] == *batch.sequences[index - 1]) return true;
  }
  return false;
}

struct {
  const void* (*of_context)(void*);
  uint64_t (*bytes)(const void*);
  int32_t (*property)(const void*, const char*, char*, size_t);
} llama_models;

Model& model_of(void* context) {
  const void* its = llama_models.of_context(context);
  const uint64_t identity =
      Hash().number(reinterpret_cast<uintptr_t>(its)).number(llama_models.bytes(its)).value();
  if (Model* known = find_model(identity)) return *known;
  std::array<char, 80> name{};
  const bool named = llama_models.property(its, "general.name", name.data(), name.size()) > 0;
  return claim_model(identity, named ? name.data() : "model");
}

int on_batch(int (*original)(void*, const Batch&), void* context, const Batch& batch) {
  Model& model = model_of(context);
  const Model* outer = std::exchange(thread.model, &model);
  const bool prefills = is_prefill(batch);
  const auto tokens = static_cast<uint32_t>(std::max(batch.tokens, 0));
  opstat_phase(prefills ? "prefill" : "decode");
  begin_inference(plan_inference({Hash().number(model.identity), tokens, prefills}),
                  model.starts());
  opstat_inference_tokens(tokens);
  const int status = original(context, batch);
  end_inference();
  opstat_phase("");
  thread.model = outer;
  return status;
}

bool learn_graphs(const Module& module) {
  return module.find("ggml_backend_name", graphs.backend_name) &&
         module.find("ggml_graph_n_nodes", graphs.node_count) &&
         module.find("ggml_graph_node", graphs.node) && module.find("ggml_graph_view", graphs.view);
}

bool learn_models(const Module& llama) {
  if (!llama.find("llama_get_model", llama_models.of_context) ||
      !llama.find("llama_model_size", llama_models.bytes) ||
      !llama.find("llama_model_meta_val_str", llama_models.property)) {
    return false;
  }
  llama.keep_loaded();
  return true;
}

bool install(const Module& module, const Import& import) {
  const std::string_view name = import.name;
  if (name == "ggml_cpu_extra_compute_forward")
    return ggml::learn_tensors(module) && Hook<on_node>::install(module, import);
  if (name == "ggml_compute_forward_rms_norm_mul_fused")
    return ggml::learn_tensors(module) && Hook<on_fused_nodes>::install(module, import);
  if (name == "ggml_graph_compute") return Hook<on_graph>::install(module, import);
  if (name == "ggml_backend_sched_graph_compute_async")
    return module.is_called("libllama") ? Hook<on_llamas_schedule>::install(module, import)
                                        : Hook<on_schedule>::install(module, import);
  if (name == "ggml_backend_graph_compute_async")
    return ggml::learn_tensors(module) && learn_graphs(module) &&
           Hook<on_backend>::install(module, import);
  // Not llama_decode: bindings to other languages find that by dlsym.
  if (name == "_ZN13llama_context6decodeERK11llama_batch" ||
      name == "_ZN13llama_context6encodeERK11llama_batch")
    return ggml::learn_tensors(module) && learn_models(module) &&
           Hook<on_batch>::install(module, import);
  return false;
}

}  // namespace

void hook_ggml(const Module& module) {
  ggml::learn_pools(module);
  bool nodes = false;
  bool graph = false;
  bool batches = false;
  module.for_each_import([&](const Import& import) {
    const std::string_view name = import.name;
    if (!(name.starts_with("ggml_") || name.starts_with("_ZN13llama_context")) ||
        !install(module, import))
      return;
    nodes = nodes || name == "ggml_cpu_extra_compute_forward";
    graph = graph || name == "ggml_graph_compute";
    batches = batches || name.starts_with("_ZN13llama_context");
  });
  if (batches) opstat_runtime("llama.cpp", "");
  if (nodes && graph) {
    const char* (*version)() = nullptr;
    opstat_runtime("ggml", module.find("ggml_version", version) ? version() : "");
  } else if (static bool said = false;
             module.is_called("libggml-cpu") && !std::exchange(said, true)) {
    complain(module.path(),
             " is not a ggml that opstat understands, as that of llama.cpp b9222 is, or is "
             "the second in this process; its nodes are not marked");
  }
}

}  // namespace opstat::adapters
