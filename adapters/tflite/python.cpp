// Gives an interpreter of Python's the profiler of <opstat/tflite.h>. It is a library of its own,
// which Python loads only beside TFLite, because it needs the C++ library.
#include <opstat/detail/tflite_profiler.h>

#include <memory>

#include "adapters/common/choice.h"
#include "adapters/loader/hidden_symbol.h"

namespace opstat::adapters {
namespace {

// The layout of tflite::Profiler, whose names are TFLite's.
// NOLINTBEGIN(readability-identifier-naming)
class Profiler {
 public:
  enum class EventType {
    DEFAULT = 1,
    OPERATOR_INVOKE_EVENT = 2,
    DELEGATE_OPERATOR_INVOKE_EVENT = 4,
    DELEGATE_PROFILED_OPERATOR_INVOKE_EVENT = 8
  };

  virtual ~Profiler() = default;
  virtual uint32_t BeginEvent(const char* tag, EventType type, int64_t first, int64_t second) = 0;
  virtual void EndEvent(uint32_t handle, int64_t /*first*/, int64_t /*second*/) {
    EndEvent(handle);
  }
  virtual void EndEvent(uint32_t handle) = 0;
  virtual void AddEvent(const char* tag, EventType type, uint64_t amount, int64_t first,
                        int64_t second) = 0;
  virtual void AddEventWithData(const char* /*tag*/, EventType /*type*/, const void* /*data*/) {}
};
// NOLINTEND(readability-identifier-naming)

using AddProfiler = void (*)(void* interpreter, std::unique_ptr<Profiler> profiler);

}  // namespace

// `in_runtime` is any address in the runtime's library, which exports none of its functions.
OPSTAT_EXPORT void* opstat_tflite_find(const void* in_runtime) {
  return hidden_symbol(
      in_runtime,
      "_ZN6tflite4impl11Interpreter11AddProfilerESt10unique_ptrINS_8ProfilerESt14default_"
      "deleteIS3_EE");
}

// Python knows only the first subgraph's nodes.
OPSTAT_EXPORT void opstat_tflite_profile(void* add_profiler, void* interpreter,
                                         const char* const* outputs, int nodes,
                                         const char* tensors) {
  auto describe = [names = std::vector<std::string>(outputs, outputs + nodes)](size_t subgraph,
                                                                               int node) {
    const auto index = static_cast<size_t>(node);
    return TfLiteNodeText{subgraph == 0 && index < names.size() ? names[index] : "", ""};
  };
  reinterpret_cast<AddProfiler>(add_profiler)(
      interpreter, std::make_unique<TfLiteProfiler<Profiler>>(std::move(describe), nodes, tensors));
}

}  // namespace opstat::adapters
