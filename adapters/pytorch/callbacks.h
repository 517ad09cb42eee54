// Registers the adapter's callbacks with PyTorch, and switches those for ops off and on.
#pragma once

#include <atomic>

#include "adapters/common/budget.h"
#include "adapters/loader/module.h"
#include "adapters/pytorch/values.h"

namespace opstat::adapters::pytorch {

// An empty std::unique_ptr<at::ObserverContext>. Its destructor makes it be returned as one is.
struct NoContext {
  void* pointer = nullptr;
  ~NoContext() {}  // NOLINT(modernize-use-equals-default): it must not be trivial
};

struct Observer {
  NoContext (*start)(const RecordFunction&);
  void (*end)(const RecordFunction&, void*);
};

struct Observers {
  Observer ops;
  Observer blocks;   // of torch.profiler.record_function
  Observer scripts;  // TorchScript's functions
  bool need_inputs = false;
};

bool can_add_callbacks(const Module& library);
void add_callbacks(const Module& library, const Observers& observers);

// A thread's first op after a change of callbacks takes a lock of PyTorch's, which a fork may leave
// held for good. This makes the calling thread take in the change, so that its child need not.
void catch_up_with_callbacks();

// Removing the callbacks takes that lock too. So in the child of a block they stay, and do nothing.
inline constinit std::atomic<bool> are_muted = false;

// As those of common/budget.h. Under a budget, the first inference takes the callbacks for ops away
// from all threads, and a thread then has them only in a marked inference.
void begin_torch_inference(const InferenceKind& kind, bool models_first);
void end_torch_inference();

// What Python's wrapper costs the call of a module, in a marked inference and in another.
void set_module_costs(uint32_t marked_ns, uint32_t unmarked_ns);
// For each module's call that is marked.
void add_module_cost();

// Whether the thread has seen an op in its inference.
inline thread_local constinit bool has_seen_op = false;

}  // namespace opstat::adapters::pytorch
