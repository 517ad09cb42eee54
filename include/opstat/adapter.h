/* What the adapter for a runtime needs beyond <opstat/opstat.h>. */
#ifndef OPSTAT_ADAPTER_H
#define OPSTAT_ADAPTER_H

#include "opstat.h"

/* Returns a handle for the calls of `op` that have this input shape, such as "f32[1,3,224,224]".
 * Begin a call with it, and end the call with either handle. Reports add all shapes up under the
 * op, and --by shape keeps them apart. When there is no room for more names, returns `op`. */
static inline opstat_op opstat_shaped(opstat_op op, const char* shape) {
#if OPSTAT_ENABLED
  const opstat_op shaped = op ? opstat_intern_text_(OPSTAT_ENTRY_SHAPE, op, shape, "") : 0;
  return shaped ? shaped : op;
#else
  (void)shape;
  return op;
#endif
}

#endif
