// An unwinder calls the "personality routine" of each frame that it leaves. That of call_finally
// runs the last action itself, and so needs no function of the unwinder's.
#include "adapters/common/finally.h"

#include <unwind.h>

#include <utility>

namespace opstat::adapters {
namespace {

struct Pending {
  Action last;
  const Pending* outer;
};
thread_local const Pending* innermost = nullptr;

void finish_innermost() {
  const Action last = std::exchange(innermost, innermost->outer)->last;
  last.run(last.context);
}

}  // namespace

extern "C" __attribute__((used)) _Unwind_Reason_Code opstat_on_unwinding(
    int /*version*/, _Unwind_Action actions, _Unwind_Exception_Class /*kind*/,
    _Unwind_Exception* /*exception*/, _Unwind_Context* /*context*/) {
  if (actions & _UA_CLEANUP_PHASE) finish_innermost();
  return _URC_CONTINUE_UNWIND;
}

__attribute__((noinline)) void call_finally(Action body, Action last) {
  asm(".cfi_personality 0x1b, opstat_on_unwinding");  // 0x1b: a signed 32-bit offset from here
  const Pending pending{last, innermost};
  innermost = &pending;
  body.run(body.context);
  finish_innermost();
}

}  // namespace opstat::adapters
