// Marks the instructions that ExecuTorch runs: its kernels, and its calls of delegates.
//
// The runtime's EventTracer is not used. Some wheels are built without it, a method has room for
// only one, and the program may want that for an ETDump.
#include <opstat/adapter.h>

#include "adapters/common/budget.h"
#include "adapters/common/choice.h"
#include "adapters/common/finally.h"
#include "adapters/common/hook_cost.h"
#include "adapters/common/models.h"
#include "adapters/executorch/plan.h"
#include "adapters/executorch/xnnpack.h"
#include "adapters/loader/hook.h"
#include "adapters/registry.h"

namespace opstat::adapters {
namespace executorch {
namespace {

using Error = uint32_t;  // 0 is none

// The start of class Method.
struct Method {
  size_t chain, instruction;
  const void *program, *memory, *temporary_memory;
  const void* plan;
};

// Until a method that has just been loaded is seen to have that layout, nothing is marked.
enum class Layout : uint8_t { kUnchecked, kKnown, kUnknown };
std::atomic<Layout> layout = Layout::kUnchecked;

Memo ops;

void refuse(const char* what) {
  static std::atomic<bool> said = false;
  if (!said.exchange(true)) {
    complain(what,
             " is not an ExecuTorch that opstat understands, as the wheels of 1.4 to 1.6 are; it "
             "is not marked");
  }
}

// Later versions have more arguments, and passing on more than there are does no harm.
Error on_load(Error (*original)(const Method*, const void*, void*, void*, void*, void*),
              const Method* method, const void* plan, void* a, void* b, void* c, void* d) {
  const Error error = original(method, plan, a, b, c, d);
  if (error != 0) return error;
  if (method->plan != plan || method->chain != 0 || method->instruction != 0) {
    layout = Layout::kUnknown;
    refuse("this program's runtime");
  } else if (Layout before = Layout::kUnchecked;
             layout.compare_exchange_strong(before, Layout::kKnown)) {
    opstat_runtime("ExecuTorch", "");
  }
  return error;
}

bool is_marked(const Method& method) { return layout == Layout::kKnown && method.plan; }

Model& model_of(const Method& method) {
  const uint64_t identity = plan_identity(method.plan);
  Model* known = find_model(identity);
  return known ? *known : claim_model(identity, method_name(method.plan));
}

// Every inference begins and ends here.
Error on_execute(Error (*original)(const Method*), const Method* method) {
  if (!is_marked(*method)) return original(method);
  Model& model = model_of(*method);
  begin_inference(plan_inference({Hash().number(model.identity)}), model.starts());
  return finally([&] { return original(method); }, [] { end_inference(); });
}

Error on_instruction(Error (*original)(const Method*), const Method* method) {
  if (!marks_ops || !is_marked(*method)) return original(method);
  hook_cost.start();
  const std::optional<Instruction> instruction =
      instruction_at(method->plan, method->chain, method->instruction);
  if (!instruction) return hook_cost.stop(), original(method);
  const Text<256> type(instruction->name, instruction->overload.empty() ? "" : ".",
                       instruction->overload);
  Text<512> name(model_of(*method).prefix, type.c_str(), ":");
  if (method->chain > 0) name.add(method->chain, ".");
  name.add(method->instruction);
  const opstat_op op = ops.find(Hash().text(name.c_str()), [&] {
    const opstat_op made = opstat_define(name.c_str(), type.c_str());
    if (instruction->is_delegate) opstat_set_role(made, OPSTAT_OPAQUE);
    return made;
  });

  const char* outer =
      std::exchange(open_delegate, instruction->is_delegate ? name.c_str() : nullptr);
  opstat_begin(op);
  hook_cost.stop();
  return finally([&] { return original(method); },
                 [&] {
                   opstat_end(op);
                   open_delegate = outer;
                 });
}

constexpr std::string_view kExecute = "_ZN10executorch7runtime6Method7executeEv";
constexpr std::string_view kInstruction = "_ZN10executorch7runtime6Method19execute_instructionEv";
constexpr std::string_view kLoad =
    "_ZN10executorch7runtime6Method4initEPN21executorch_flatbuffer13ExecutionPlanE";

}  // namespace
}  // namespace executorch

void hook_executorch(const Module& module) {
  using namespace executorch;
  bool is_runtime = false;
  bool loads = false;
  bool instructions = false;
  bool has_xnnpack = false;
  module.for_each_import([&](const Import& import) {
    const std::string_view name = import.name;
    if (!name.starts_with("_ZN10executorch")) return;
    const bool is_own = import.symbol->st_shndx != SHN_UNDEF;
    is_runtime = is_runtime || (is_own && name.starts_with("_ZN10executorch7runtime6Method4"));
    has_xnnpack = has_xnnpack || (is_own && name.starts_with("_ZN10executorch8backends7xnnpack"));
    if (name == kExecute) Hook<on_execute>::install(module, import);
    if (name == kInstruction) instructions = Hook<on_instruction>::install(module, import);
    if (name.starts_with(kLoad)) loads = Hook<on_load>::install(module, import);
  });
  if (has_xnnpack) hook_xnnpack(module);
  if ((is_runtime || module.is_called("libexecutorch.so")) && !(loads && instructions)) {
    layout = Layout::kUnknown;
    refuse(module.path());
  }
}

}  // namespace opstat::adapters
