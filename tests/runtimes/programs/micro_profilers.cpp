// The profilers that micro.py gives to the wheel's interpreter: opstat's, and one that lists tags.
#include <opstat/tflite_micro.h>

#include "stand_in/tflite_model.h"

namespace {

using Interface = tflite::micro::MicroProfilerInterface;

class Listing : public Interface {
 public:
  explicit Listing(void (*list)(const char*)) : list_(list) {}

  uint32_t BeginEvent(const char* tag) override {
    list_(tag);
    return 0;
  }
  void EndEvent(uint32_t /*event*/) override {}

 private:
  void (*list_)(const char*);
};

}  // namespace

extern "C" {

void name_builtins(const char* const* names, int count) {
  stand_in::builtin_names.assign(names, names + count);
}

stand_in::Model* new_model() { return new stand_in::Model; }

void add_node(stand_in::Model* model, int code, const char* custom) {
  stand_in::Vector<stand_in::Node>& nodes = model->graphs.items[0].nodes;
  nodes.items.push_back({nodes.size(), static_cast<stand_in::BuiltinOperator>(code), custom});
}

Interface* new_opstat(const stand_in::Model* model) { return new opstat_tflite_micro(model); }
Interface* new_listing(void (*list)(const char*)) { return new Listing(list); }

void end_inference(Interface* profiler) {
  static_cast<opstat_tflite_micro*>(profiler)->end_inference();
}
uint32_t begin_event(Interface* profiler, const char* tag) { return profiler->BeginEvent(tag); }
void end_event(Interface* profiler, uint32_t event) { profiler->EndEvent(event); }
}
