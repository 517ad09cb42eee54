#include "adapters/pytorch/callbacks.h"

#include <opstat/adapter.h>

#include <utility>

#include "adapters/common/hook_cost.h"
#include "adapters/loader/changes.h"
#include "adapters/loader/hook.h"

namespace opstat::adapters::pytorch {
namespace {

// at::RecordFunctionCallback
struct Callback {
  Observer observer;
  double sampling_probability;
  bool scopes[10];
  bool needs_inputs;
  bool more[29];  // beyond its end, in case a later version's is longer
};

// Room for a std::optional<at::StepCallbacks>, which owns no memory with up to four callbacks.
struct StepCallbacks {
  std::array<uint64_t, 64> words;
};

constexpr size_t kTorchScriptScope = 2;
constexpr size_t kUserScope = 7;

uint64_t (*add_global)(Callback) = nullptr;
uint64_t (*add_local)(Callback) = nullptr;
void (*remove_callback)(uint64_t) = nullptr;
StepCallbacks (*callbacks_of_scope)(uint8_t) = nullptr;
std::array<Callback, 2> of_ops{};
Callback of_scripts{};
std::atomic<uint64_t> global_ops = 0;
std::array<uint64_t, 2> other_globals{};

struct InferenceState {
  uint32_t depth = 0;
  uint8_t series = 0;
  uint32_t modules = 0;
  std::array<uint64_t, 2> local{};  // the handles of its callbacks
};
thread_local InferenceState inferences;

uint32_t marked_module_ns = 0;
uint32_t unmarked_module_ns = 0;
// In the latest marked inference. Nothing counts them in the others.
std::array<std::atomic<uint32_t>, UINT8_MAX + 1> modules_of_series{};

// The hook's work for an op lasts from here to the end of the start callback,
void on_new_record(void (*original)(void*, void*), void* record, void* callbacks) {
  hook_cost.start();
  original(record, callbacks);
}

// and for as long as this, which calls the end callback.
void on_record_end(void (*original)(void*), void* record) {
  if (!marks_ops) return original(record);
  const TimedHook timed;
  original(record);
}

void set_callbacks(Presence wanted) {
  const bool were_muted = are_muted.exchange(wanted == Presence::kOutAfterFork);
  if (wanted == Presence::kOutAfterFork) return;
  if (wanted == Presence::kIn) {
    if (were_muted) return;
    global_ops = add_global(of_ops[0]);
    // Under a budget, a block around the inferences would have them all marked.
    other_globals = {has_budget() ? 0 : add_global(of_ops[1]), add_global(of_scripts)};
    return;
  }
  for (const uint64_t handle : {global_ops.exchange(0), other_globals[0], other_globals[1]}) {
    if (handle) remove_callback(handle);
  }
}

}  // namespace

bool can_add_callbacks(const Module& library) {
  return library.find("_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE", add_global) &&
         library.find("_ZN2at22addThreadLocalCallbackENS_22RecordFunctionCallbackE", add_local) &&
         library.find("_ZN2at14removeCallbackEm", remove_callback);
}

void add_callbacks(const Module& library, const Observers& observers) {
  Callback& scripts = of_scripts = {observers.scripts, 1.0, {}, observers.need_inputs, {}};
  auto& [ops, blocks] = of_ops = {scripts, scripts};
  ops.observer = observers.ops;
  blocks.observer = observers.blocks;
  for (size_t scope = 0; scope < std::size(ops.scopes); ++scope)
    (scope == kUserScope          ? blocks
     : scope == kTorchScriptScope ? scripts
                                  : ops)
        .scopes[scope] = true;
  set_callbacks(Presence::kIn);
  remember_change(set_callbacks);
  library.find("_ZN2at27getStepCallbacksUnlessEmptyENS_11RecordScopeE", callbacks_of_scope);
  library.for_each_import([&](const Import& import) {
    if (import.name == "_ZN2at14RecordFunctionC1EONS_13StepCallbacksE")
      Hook<on_new_record>::install(library, import);
    if (import.name == "_ZN2at14RecordFunctionD1Ev") Hook<on_record_end>::install(library, import);
  });
}

void catch_up_with_callbacks() {
  if (callbacks_of_scope && !are_muted) callbacks_of_scope(kTorchScriptScope);
}

void set_module_costs(uint32_t marked_ns, uint32_t unmarked_ns) {
  marked_module_ns = marked_ns;
  unmarked_module_ns = unmarked_ns;
}

void add_module_cost() {
  ++inferences.modules;
  hook_cost.add(marked_module_ns);
}

void begin_torch_inference(const InferenceKind& kind, bool models_first) {
  const InferencePlan plan = plan_inference(kind);
  begin_inference(plan, models_first);
  if (inferences.depth++ > 0) return;
  inferences.series = plan.series;
  inferences.modules = 0;
  has_seen_op = false;
  if (!add_local || !has_budget()) return;
  if (const uint64_t handle = global_ops ? global_ops.exchange(0) : 0) remove_callback(handle);
  if (marks_ops) inferences.local = {add_local(of_ops[0]), add_local(of_ops[1])};
}

void end_torch_inference() {
  if (inferences.depth > 0 && --inferences.depth == 0) {
    std::atomic<uint32_t>& modules = modules_of_series[inferences.series];
    if (marks_ops && inferences.series) modules = inferences.modules;
    if (!marks_ops) hook_cost.add(uint64_t{modules} * unmarked_module_ns);
    if (inferences.local[0])
      std::ranges::for_each(std::exchange(inferences.local, {}), remove_callback);
  }
  end_inference();
}

}  // namespace opstat::adapters::pytorch
