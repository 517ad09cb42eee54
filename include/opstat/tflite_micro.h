/* A profiler for TFLite Micro's interpreter, which marks its nodes and inferences:
 *
 *     static opstat_tflite_micro profiler(model);
 *     static tflite::MicroInterpreter interpreter(model, resolver, arena, size, nullptr,
 * &profiler);
 *
 * The interpreter tells a profiler only each node's type, and nothing of Invoke. So this one
 * follows the model's main graph: a node is named by its place there ("CONV_2D_3"), and an
 * inference lasts from the first node to the last. The nodes of a subgraph are nested, and named by
 * the main graph's node and their type ("WHILE_4/ADD").
 *
 * It allocates nothing and throws nothing. Where <opstat/opstat.h> is compiled out, so is this.
 */
#ifndef OPSTAT_TFLITE_MICRO_H
#define OPSTAT_TFLITE_MICRO_H

#include "adapter.h"
#include "tensorflow/lite/micro/micro_profiler_interface.h"

/* Some versions have the interface in the outer namespace, and some in the inner. */
namespace tflite {
namespace micro {
using opstat_interface_ = MicroProfilerInterface;
}
}  // namespace tflite

#if OPSTAT_ENABLED

#include <stdio.h>
#include <string.h>

/* One for each interpreter. The model must outlive it. */
class opstat_tflite_micro : public tflite::micro::opstat_interface_ {
 public:
  /* Model is tflite::Model, whose header the caller has. */
  template <typename Model>
  explicit opstat_tflite_micro(const Model* model) : model_(model), type_of_(type_in<Model>) {
    const auto* graphs = model ? model->subgraphs() : nullptr;
    const auto* nodes = graphs && graphs->size() ? graphs->Get(0)->operators() : nullptr;
    nodes_ = nodes ? nodes->size() : 0;
    claim_model();
    opstat_runtime("TFLite Micro", "");
  }
  opstat_tflite_micro(const opstat_tflite_micro&) = delete;
  opstat_tflite_micro& operator=(const opstat_tflite_micro&) = delete;
  ~opstat_tflite_micro() override { end_inference(); }

  /* For an Invoke that stops early, as that of a streaming model does; after any other it does
   * nothing. Without it, such an inference ends when the first node's type comes out of turn. */
  void end_inference() {
    if (depth_ || !next_) return;
    opstat_inference_end();
    next_ = 0;
  }

  uint32_t BeginEvent(const char* tag) override {
    const opstat_op op = op_of_event(tag ? tag : "");
    opstat_begin(op);
    return op;
  }

  void EndEvent(uint32_t event) override {
    opstat_end(event);
    if (depth_ && !--depth_ && next_ == nodes_) end_inference();
  }

 private:
  enum : uint32_t { kMostModels = 256, kRemembered = 512 };

  struct KnownModel {
    const void* model;
    bool has_run;
  };

  struct Remembered {
    const char* tag;
    uint32_t place;
    opstat_op op;
  };

  /* The tag that the interpreter gives a node of the main graph. */
  template <typename Model>
  static const char* type_in(const void* address, uint32_t node) {
    const Model* model = static_cast<const Model*>(address);
    const uint32_t index = model->subgraphs()->Get(0)->operators()->Get(node)->opcode_index();
    if (!model->operator_codes() || index >= model->operator_codes()->size()) return "";
    const auto* code = model->operator_codes()->Get(index);
    /* Older models have only the narrow field. */
    const auto wide = code->builtin_code();
    const auto narrow =
        static_cast<decltype(code->builtin_code())>(code->deprecated_builtin_code());
    const char* name = EnumNameBuiltinOperator(wide > narrow ? wide : narrow);
    return code->custom_code() && !strcmp(name, "CUSTOM") ? code->custom_code()->c_str() : name;
  }

  /* Interpreters of one model share its rows. A later model's start with "model#2/". */
  void claim_model() {
    static KnownModel models[kMostModels + 1]; /* those that find no room share the last */
    uint32_t index = 0;
    for (; index < kMostModels; ++index) {
      const void* found = nullptr;
      if (__atomic_compare_exchange_n(&models[index].model, &found, model_, false, __ATOMIC_RELAXED,
                                      __ATOMIC_RELAXED) ||
          found == model_)
        break;
    }
    known_ = &models[index];
    if (index) (void)snprintf(prefix_, sizeof prefix_, "model#%u/", index + 1);
  }

  bool is_node(uint32_t node, const char* tag) const {
    return node < nodes_ && !strcmp(tag, type_of_(model_, node));
  }

  opstat_op op_of_event(const char* tag) {
    if (!depth_) {
      if (!is_node(next_, tag)) {
        /* The program may have events of its own, around Invoke or elsewhere. */
        if (!is_node(0, tag)) return opstat_define(tag, "");
        end_inference();
      }
      if (!next_++)
        opstat_inference_begin(!__atomic_exchange_n(&known_->has_run, true, __ATOMIC_RELAXED));
    }
    return op_of_node(next_ - 1, tag, depth_++ != 0);
  }

  /* A tag outlives its profiler, by TFLite Micro's rule, so its address stands for it. */
  opstat_op op_of_node(uint32_t node, const char* tag, bool nested) {
    const uint32_t place = 2 * node + nested;
    Remembered& known =
        remembered_[(node + (nested ? reinterpret_cast<uintptr_t>(tag) : 0)) % kRemembered];
    if (known.tag != tag || known.place != place) {
      char name[1200];
      (void)snprintf(name, sizeof name, "%s%s_%u%s%s", prefix_, type_of_(model_, node), node,
                     nested ? "/" : "", nested ? tag : "");
      known = {tag, place, opstat_define(name, tag)};
    }
    return known.op;
  }

  const void* model_;
  const char* (*type_of_)(const void*, uint32_t);
  KnownModel* known_ = nullptr;
  char prefix_[24] = "";
  uint32_t nodes_ = 0; /* in the main graph */
  uint32_t next_ = 0;  /* of those; it is 0 between inferences */
  uint32_t depth_ = 0; /* the open events, from that of the main graph's node inwards */
  Remembered remembered_[kRemembered] = {};
};

#else

class opstat_tflite_micro : public tflite::micro::opstat_interface_ {
 public:
  explicit opstat_tflite_micro(const void* /*model*/) {}
  void end_inference() {}
  uint32_t BeginEvent(const char* /*tag*/) override { return 0; }
  void EndEvent(uint32_t /*event*/) override {}

#ifdef TF_LITE_REMOVE_VIRTUAL_DELETE
  TF_LITE_REMOVE_VIRTUAL_DELETE /* for a board without a heap */
#endif
};

#endif

#endif
