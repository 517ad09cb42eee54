#include "adapters/itt/openvino.h"

#include <opstat/adapter.h>

#include "adapters/common/budget.h"
#include "adapters/common/models.h"
#include "adapters/common/text.h"
#include "adapters/pools/known.h"

namespace opstat::adapters::openvino {
namespace {

thread_local const Model* model = nullptr;
thread_local const char* type = "";
Memo memo;

}  // namespace

// As in "SyncInferenceCPU::infer::Model2".
void begin_inference(const char* task) {
  const uint64_t identity = Hash().text(task).value();
  Model* its = find_model(identity);
  if (!its) {
    its = &claim_model(identity, split_at(task, "infer::").second);
    opstat_runtime("OpenVINO", "");
  }
  model = its;
  adapters::begin_inference(plan_inference({Hash().number(identity)}), its->starts());
}

// As in "FullyConnected::execute".
void set_type(const char* task) { type = task; }

opstat_op op_of_node(const char* task) {
  return memo.find(Hash().number(reinterpret_cast<uintptr_t>(model)).text(type).text(task), [&] {
    const opstat_op op = opstat_define(Text<>(model ? model->prefix : "", task).c_str(),
                                       Text<>(split_at(type, "::").first).c_str());
    if (marks_tbb_workers()) opstat_set_marked_pool(op);
    return op;
  });
}

}  // namespace opstat::adapters::openvino
