// The headers' functions are inline. These are the ones that _opstat_adapters calls through ctypes.
#include <opstat/adapter.h>

#include "adapters/common/choice.h"

OPSTAT_EXPORT opstat_op opstat_python_define(const char* name, const char* type, opstat_role role) {
  const opstat_op op = opstat_define(name, type);
  if (role != OPSTAT_LAYER) opstat_set_role(op, role);
  return op;
}

OPSTAT_EXPORT void opstat_python_detail(opstat_op op, const char* key, const char* value) {
  opstat_detail(op, key, value);
}
OPSTAT_EXPORT void opstat_python_runtime(const char* name, const char* version) {
  opstat_runtime(name, version);
}
OPSTAT_EXPORT void opstat_python_begin(opstat_op op) { opstat_begin(op); }
OPSTAT_EXPORT void opstat_python_end(opstat_op op) { opstat_end(op); }
OPSTAT_EXPORT void opstat_python_inference_begin(int models_first) {
  opstat_inference_begin(models_first);
}
OPSTAT_EXPORT void opstat_python_inference_end() { opstat_inference_end(); }
