// Marks PyTorch's ops through at::addGlobalCallback, the hook that its own profiler uses.
//
// It finds its functions by name and includes none of PyTorch's headers, so that one binary serves
// whichever version the user has.
#include "adapters/pytorch/pytorch.h"

#include <opstat/adapter.h>

#include <utility>

#include "adapters/common/choice.h"
#include "adapters/common/hook_cost.h"
#include "adapters/pools/known.h"
#include "adapters/pytorch/arithmetic.h"
#include "adapters/pytorch/movement.h"
#include "adapters/pytorch/script_calls.h"
#include "adapters/registry.h"

namespace opstat::adapters {
namespace {

using namespace pytorch;

const char* (*name_of)(const RecordFunction*) = nullptr;
Memo memo;
bool uses_only_openmp = false;

// NNPACK, QNNPACK and other people's ops have thread pools of their own.
bool runs_on_marked_pool(std::string_view name) {
  return name.starts_with("aten::") && name.find("nnpack") == std::string_view::npos;
}

// "aten::conv2d" is of the type "conv2d".
opstat_op define(const char* name) {
  return opstat_define(name, split_at(name, "::").second.data());
}

opstat_op op_of(const RecordFunction& function) {
  const char* name = name_of(&function);
  return memo.find(Hash().number(-1).text(name), [&] { return define(name); });
}

// A list counts only as the first input, as in aten::cat.
template <typename Visit>
void for_each_tensor(Values inputs, Visit&& visit) {
  if (!inputs.empty() && !inputs[0].is_tensor()) {
    if (const Values list = tensors_of(inputs[0]); !list.empty()) inputs = list;
  }
  int64_t before = 0;
  for (const Value& input : inputs) {
    if (const auto tensor = tensor_of(input)) visit(*tensor, input.payload == before);
    before = input.payload;
  }
}

// Whether its other inputs than tensors decide its work.
bool has_parameters(std::string_view op, Values inputs) {
  constexpr size_t kFewestInputs = 6;
  const auto has = [&](std::string_view part) { return op.find(part) != std::string_view::npos; };
  return inputs.size() >= kFewestInputs && (has("conv") || has("pool") || has("dot_product"));
}

void add_to(Hash& hash, const Tensor& tensor, bool repeats = false) {
  hash.number(tensor.sizes.size() << 18 | size_t{repeats} << 17 | size_t{tensor.is_on_cpu} << 16 |
              tensor.scalar_type);
  hash.number(reinterpret_cast<uintptr_t>(tensor.functions));
  for (size_t axis = 0; axis < tensor.sizes.size(); ++axis)
    hash.number(tensor.strides[axis] ? tensor.sizes[axis] : ~tensor.sizes[axis]);
}

opstat_op define_shaped(const char* name, opstat_role role, Values inputs) {
  const opstat_op op = define(name);
  const std::string_view text = name;
  const bool compiled =
      text.starts_with("Torch-Compiled Region") || text.starts_with("## Call CompiledFxGraph");
  opstat_set_role(op, compiled ? OPSTAT_OPAQUE : role);
  if (compiled || runs_on_marked_pool(text)) describe_pool(op);
  if (const Work none{}; touches_nothing(text)) opstat_set_work(op, &none);
  Text<> shape;
  bool is_ordinary = true;
  bool shares_elements = false;
  int64_t stored = 0;
  for_each_tensor(inputs, [&](const Tensor& tensor, bool repeats) {
    add_sizes(shape, tensor.type(), tensor.sizes);
    is_ordinary = is_ordinary && tensor.is_dense() && tensor.is_on_cpu;
    shares_elements = shares_elements || repeats || tensor.stored_elements() < tensor.elements();
    stored += repeats ? 0 : static_cast<int64_t>(tensor.stored_elements());
  });
  if (shape.empty()) return op;
  std::optional<Work> work = describe_arithmetic(text, inputs, shape);
  if (!work) work = describe_movement(text, inputs, shape);
  // These keep a call apart from those with the same sizes and other work.
  if (work && !is_ordinary) {
    shape.add(" special");
    work.reset();
  } else if (work && shares_elements) {
    add_sizes(shape, "stored=", {&stored, 1});
  }
  return with_work(op, shape, work);
}

// So that an op's end need not look its name up, unless it comes out of order or on another thread.
struct OpenOps {
  void push(const RecordFunction& function, opstat_op op) {
    latest[depth++ % latest.size()] = {&function, op};
  }

  std::array<std::pair<const RecordFunction*, opstat_op>, 32> latest{};
  size_t depth = 0;
};
thread_local OpenOps open_ops;

template <opstat_role kRole>
NoContext on_start(const RecordFunction& function) {
  if (are_muted.load(std::memory_order_relaxed)) {
    open_ops.push(function, 0);
    return {};
  }
  const char* name = name_of(&function);
  const std::string_view text = name;
  const Values inputs = inputs_of(function);
  Hash hash = Hash().text(text);
  for_each_tensor(inputs,
                  [&](const Tensor& tensor, bool repeats) { add_to(hash, tensor, repeats); });
  for (const Value& input : has_parameters(text, inputs) ? inputs : Values{}) {
    if (input.is_int()) hash.number(input.payload);
    if (input.is_bool()) hash.number(input.is_true());
    for (const Value& each : ints_of(input)) hash.number(each.payload);
  }
  const opstat_op op = memo.find(hash, [&] { return define_shaped(name, kRole, inputs); });
  opstat_begin(op);
  open_ops.push(function, op);
  has_seen_op = true;
  hook_cost.stop();
  return {};
}

void on_end(const RecordFunction& function, void* /*context*/) {
  OpenOps& open = open_ops;
  const auto [latest, op] = std::exchange(open.latest[--open.depth % open.latest.size()], {});
  opstat_end(latest == &function ? op : op_of(function));
}

NoContext on_script_start(const RecordFunction& function) {
  if (are_muted.load(std::memory_order_relaxed)) return {};
  // A program in C++ has no modules to tell its inferences by, but it may call a script's forward.
  const bool is_forward = std::string_view(name_of(&function)) == "forward";
  if (script_calls().enter(&function, op_of(function), is_forward)) {
    on_start<OPSTAT_LAYER>(function);
    open_ops.latest[--open_ops.depth % open_ops.latest.size()] = {};  // ScriptCalls ends it
  }
  hook_cost.stop();
  return {};
}

void on_script_end(const RecordFunction& function, void* /*context*/) {
  if (!are_muted.load(std::memory_order_relaxed)) script_calls().leave(&function);
}

void name_runtime(const Module& library) {
  uint64_t (*abi_version)() = nullptr;
  const uint64_t version = library.find("aoti_torch_abi_version", abi_version) ? abi_version() : 0;
  const Text<> text(version >> 56, ".", version >> 48 & 0xff, ".", version >> 40 & 0xff);
  opstat_runtime("PyTorch", version ? text.c_str() : "");
}

}  // namespace

void hook_pytorch(const Module& library) {
  if (name_of) return;
  if (!can_add_callbacks(library) || !library.find("_ZNK2at14RecordFunction4nameEv", name_of)) {
    return complain(library.path(),
                    " lacks the profiling hooks of PyTorch 2.1 and later; its ops are not marked");
  }
  library.keep_loaded();
  name_runtime(library);
  uses_only_openmp = starts_openmp_regions(library) && !has_unmarked_blas(library);
  const bool has_shapes = learn_layouts(library);
  if (!has_shapes)
    opstat_note("opstat does not understand this PyTorch's tensors, so ops have no shapes.");

  add_callbacks(library, {{on_start<OPSTAT_KERNEL>, on_end},
                          {on_start<OPSTAT_LAYER>, on_end},
                          {on_script_start, on_script_end},
                          has_shapes});
}

bool marks_pytorchs_ops() { return name_of != nullptr; }

void describe_pool(opstat_op op) {
  if (uses_only_openmp) opstat_set_marked_pool(op);
}

void check_that_ops_came() {
  if (marks_ops && name_of && !has_seen_op) {
    opstat_note(
        "In some inferences PyTorch told of no op, so their modules have no kernels or shapes. A "
        "program can switch its RecordFunction callbacks off.");
  }
}

void begin_module(opstat_op module, const void* input) {
  script_calls().enter_module();
  if (!marks_ops) return;
  add_module_cost();
  const TimedHook timed;
  const std::optional<Tensor> tensor = tensor_at(input);
  if (!tensor) return opstat_begin(module);
  Hash hash = Hash().number(module);
  add_to(hash, *tensor);
  opstat_begin(memo.find(hash, [&] {
    Text<> shape;
    add_sizes(shape, tensor->type(), tensor->sizes);
    return opstat_shaped(module, shape.c_str());
  }));
}

void end_module(opstat_op module) {
  script_calls().leave_module();
  if (marks_ops) opstat_end(module);
}

}  // namespace opstat::adapters
