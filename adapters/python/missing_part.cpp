// Says so when a Python loads a runtime without having loaded opstat's sitecustomize.
#include "adapters/python/missing_part.h"

#include <opstat/adapter.h>
#include <sys/auxv.h>

#include "adapters/common/choice.h"

namespace opstat::adapters {

void check_python_part(const Module& module) {
  int (*holds_lock)() = nullptr;
  void* (*modules)() = nullptr;
  void* (*item)(void*, const char*) = nullptr;
  const bool is_pytorch = module.is_called("libtorch_python.so");
  const char* adapter = is_pytorch                                       ? "pytorch"
                        : module.is_called("onnxruntime_pybind11_state") ? "onnxruntime"
                        : module.is_called("_pywrap_tensorflow_interpreter") ||
                                module.is_called("_pywrap_litert_interpreter")
                            ? "tflite"
                            : nullptr;
  if (!adapter || !is_wanted(adapter)) return;
  const auto program = Module::at(reinterpret_cast<void*>(getauxval(AT_PHDR)));
  if (!program || !program->find("PyGILState_Check", holds_lock) ||
      !program->find("PyImport_GetModuleDict", modules) ||
      !program->find("PyDict_GetItemString", item) || !holds_lock() ||
      item(modules(), "_opstat_adapters"))
    return;
  const Text<> sentence("Python has not loaded opstat's part of the adapter ", adapter,
                        ", so layers and inferences are missing. It ignores PYTHONPATH with -I, -E "
                        "or -S, and a script may have replaced that variable.");
  // Only PyTorch's adapter marks anything without that part, and so has a report for a note.
  is_pytorch ? opstat_note(sentence.c_str()) : complain(sentence.c_str());
}

}  // namespace opstat::adapters
