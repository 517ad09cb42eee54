// The headers' functions are inline. These are the ones that _opstat_adapters calls through ctypes.
#include <opstat/adapter.h>

#include "adapters/common/choice.h"
#include "adapters/onnxruntime/provider.h"
#include "adapters/pytorch/callbacks.h"
#include "adapters/pytorch/pytorch.h"

namespace {

// These run for every module or run, where ctypes would cost several times what they do. So they
// are built-in functions, by the stable part of Python's C API. Their `self` is None.
void* (*long_as_pointer)(void* object);
void (*add_reference)(void* object);

opstat_op op_in(void* number) {
  return static_cast<opstat_op>(reinterpret_cast<uintptr_t>(long_as_pointer(number)));
}

// In words; 0 while it is not known.
size_t tensor_word = 0;

// begin(op[, its input, which is a plain tensor or None])
void* begin(void* self, void* const* arguments, ptrdiff_t count) {
  const bool has_input = count > 1 && arguments[1] != self && tensor_word;
  opstat::adapters::begin_module(
      op_in(arguments[0]), has_input ? static_cast<void**>(arguments[1])[tensor_word] : nullptr);
  add_reference(self);
  return self;
}

void* end(void* self, void* const* arguments, ptrdiff_t /*count*/) {
  opstat::adapters::end_module(op_in(arguments[0]));
  add_reference(self);
  return self;
}

// enter_run(the session's id, the inputs' size, whether it may skip) returns None to skip.
void* enter_run(void* self, void* const* arguments, ptrdiff_t /*count*/) {
  const bool marks = opstat::adapters::enter_onnxruntime_run(
      long_as_pointer(arguments[0]), reinterpret_cast<size_t>(long_as_pointer(arguments[1])),
      long_as_pointer(arguments[2]) != nullptr);
  void* result = marks ? arguments[0] : self;
  add_reference(result);
  return result;
}

void* leave_run(void* self, void* const* /*arguments*/, ptrdiff_t /*count*/) {
  opstat::adapters::leave_onnxruntime_run();
  add_reference(self);
  return self;
}

struct PyMethodDef {
  const char* name;
  decltype(&begin) function;
  int flags = 0x80;  // METH_FASTCALL
  const char* doc = nullptr;
};

}  // namespace

OPSTAT_EXPORT const void* opstat_python_method(const char* name,
                                               decltype(long_as_pointer) as_pointer,
                                               decltype(add_reference) refer) {
  static constexpr std::array kMethods{PyMethodDef{"begin", begin}, PyMethodDef{"end", end},
                                       PyMethodDef{"enter_run", enter_run},
                                       PyMethodDef{"leave_run", leave_run}};
  long_as_pointer = as_pointer;
  add_reference = refer;
  return std::ranges::find(kMethods, std::string_view(name), &PyMethodDef::name);
}

OPSTAT_EXPORT int opstat_python_marks_pytorchs_ops() {
  return opstat::adapters::marks_pytorchs_ops();
}
OPSTAT_EXPORT void opstat_python_before_fork() {
  opstat::adapters::pytorch::catch_up_with_callbacks();
}
OPSTAT_EXPORT void opstat_python_tensor_word(size_t word) { tensor_word = word; }

OPSTAT_EXPORT opstat_op opstat_python_define(const char* name, const char* type, opstat_role role) {
  const opstat_op op = opstat_define(name, type);
  if (role != OPSTAT_LAYER) opstat_set_role(op, role);
  opstat::adapters::describe_pool(op);
  return op;
}

OPSTAT_EXPORT void opstat_python_detail(opstat_op op, const char* key, const char* value) {
  opstat_detail(op, key, value);
}
OPSTAT_EXPORT void opstat_python_runtime(const char* name, const char* version) {
  opstat_runtime(name, version);
}
// Returns whether its ops are to be marked.
OPSTAT_EXPORT int opstat_python_inference_begin(opstat_op model, const char* phase, uint32_t tokens,
                                                uint32_t size, int models_first) {
  using namespace opstat::adapters;
  const std::string_view name = phase;
  pytorch::begin_torch_inference(
      {Hash().number(model).text(name), size, name == "prefill" || name == "encoder"},
      models_first);
  opstat_inference_tokens(tokens);
  return marks_ops;
}
OPSTAT_EXPORT void opstat_python_inference_end(int has_returned) {
  if (has_returned) opstat::adapters::check_that_ops_came();
  opstat::adapters::pytorch::end_torch_inference();
}
OPSTAT_EXPORT void opstat_python_module_costs(uint32_t marked_ns, uint32_t unmarked_ns) {
  opstat::adapters::pytorch::set_module_costs(marked_ns, unmarked_ns);
}
OPSTAT_EXPORT int opstat_python_has_budget() { return opstat::adapters::has_budget(); }
OPSTAT_EXPORT void opstat_python_phase(const char* name) { opstat_phase(name); }
OPSTAT_EXPORT void opstat_python_request(const char* id) { opstat_request(id); }
OPSTAT_EXPORT void opstat_python_note(const char* text) { opstat_note(text); }
OPSTAT_EXPORT int opstat_python_in_call() { return opstat_in_call(); }
OPSTAT_EXPORT int opstat_python_in_phase() { return opstat_in_phase(); }
