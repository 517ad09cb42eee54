/* Marks the nodes and inferences of a TFLite or LiteRT interpreter. It needs C++17.
 *
 *     tflite::InterpreterBuilder(*model, resolver)(&interpreter);
 *     opstat::profile_tflite(*interpreter);
 *
 * Call it before AllocateTensors and ModifyGraphWithDelegate, or XNNPACK does not time its ops. The
 * interpreter owns the profiler. Add your own with AddProfiler: SetProfiler removes this one.
 *
 * It includes none of the runtime's headers, since TFLite and LiteRT have them in different places.
 */
#ifndef OPSTAT_TFLITE_H
#define OPSTAT_TFLITE_H

#include <memory>
#include <type_traits>

#include "detail/tflite_profiler.h"

namespace opstat {
namespace detail {

/* Of a TfLiteType. */
inline const char* tflite_type_name(size_t type) {
  constexpr std::array kNames{"",    "f32", "i32", "u8",  "i64", "str",  "bool",
                              "i16", "c64", "i8",  "f16", "f64", "c128", "u64",
                              "",    "",    "u32", "u16", "i4",  "bf16"};
  return type < kNames.size() ? kNames[type] : "";
}

template <typename Subgraph>
TfLiteNodeText describe_tflite_node(Subgraph& graph, int index) {
  constexpr int kDynamic = 4; /* kTfLiteDynamic: its shape may change at any call */
  const auto* found = graph.node_and_registration(index);
  if (!found) return {};
  const auto& node = found->first;
  TfLiteNodeText text;
  for (int at = 0; at < node.outputs->size; ++at) {
    const auto* tensor = graph.tensor(node.outputs->data[at]);
    text.outputs.append(at ? ", " : "").append(tensor && tensor->name ? tensor->name : "Unknown");
  }
  for (int at = 0; at < node.inputs->size; ++at) {
    const auto* tensor = graph.tensor(node.inputs->data[at]);
    if (!tensor || !tensor->dims) continue;
    if (tensor->allocation_type == kDynamic) return {text.outputs, ""};
    text.shape.append(text.shape.empty() ? "" : " ")
        .append(tflite_type_name(static_cast<size_t>(tensor->type)))
        .append("[");
    for (int axis = 0; axis < tensor->dims->size; ++axis)
      text.shape.append(axis ? "," : "").append(std::to_string(tensor->dims->data[axis]));
    text.shape.append("]");
  }
  return text;
}

}  // namespace detail

template <typename Interpreter>
void profile_tflite(Interpreter& interpreter) {
  if constexpr (OPSTAT_ENABLED) {
    using Profiler = std::remove_pointer_t<decltype(interpreter.GetProfiler())>;
    /* Not the interpreter, which may be moved. */
    std::vector<decltype(interpreter.subgraph(0))> graphs;
    for (size_t index = 0; index < interpreter.subgraphs_size(); ++index)
      graphs.push_back(interpreter.subgraph(static_cast<int>(index)));
    interpreter.AddProfiler(std::make_unique<TfLiteProfiler<Profiler>>(
        [graphs](size_t graph, int node) {
          return graph < graphs.size() ? detail::describe_tflite_node(*graphs[graph], node)
                                       : TfLiteNodeText{};
        },
        static_cast<int>(interpreter.nodes_size())));
  }
}

}  // namespace opstat

#endif
