// The TorchScript functions that are open on one thread. One that waits for a torch.jit.fork goes
// on on another thread, and ends there. Its own thread must then end its call at the next chance.
#pragma once

#include <opstat/adapter.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <span>

#include "adapters/pytorch/callbacks.h"

namespace opstat::adapters::pytorch {

class ScriptCalls {
 public:
  // Unless it returns false, the caller must begin the call.
  bool enter(const void* function, opstat_op op, bool is_inference) {
    if (is_inference && modules_ == 0 && depth_ > 0 && has_moved(open_[0].function)) {
      opstat_note(
          "A TorchScript forward that waits for a fork lasts until the next one begins, unless it "
          "is called from Python.");
      while (depth_ > 0) end_innermost();
    }
    if (depth_ == open_.size()) return false;
    if (is_inference) begin_torch_inference({}, false);
    open_[depth_++] = {function, marks_ops ? op : 0, modules_, is_inference};
    return marks_ops;
  }

  // When an exception unwinds them, the outermost ends first.
  void leave(const void* function) {
    const auto calls = std::span(open_).first(depth_);
    const auto call = std::ranges::find(calls, function, &Open::function);
    if (call == calls.end()) return moved_[moves_++ % moved_.size()].store(function);
    call->function = nullptr;
    while (depth_ > 0 && !open_[depth_ - 1].function) end_innermost();
  }

  // For the modules of Python, which wait until the functions that they call have ended.
  void enter_module() { ++modules_; }
  void leave_module() {
    while (depth_ > 0 && open_[depth_ - 1].modules >= modules_) end_innermost();
    --modules_;
  }

 private:
  struct Open {
    const void* function;  // null once it has ended
    opstat_op op;
    uint32_t modules;  // around it
    bool is_inference;
  };

  void end_innermost() {
    const Open& call = open_[--depth_];
    opstat_end(call.op);
    if (call.is_inference) end_torch_inference();
  }

  static bool has_moved(const void* function) {
    return std::ranges::any_of(moved_, [&](std::atomic<const void*>& each) {
      const void* expected = function;
      return each.compare_exchange_strong(expected, nullptr);
    });
  }

  // The latest functions that have ended on another thread than their own.
  static inline std::array<std::atomic<const void*>, 64> moved_{};
  static inline std::atomic<size_t> moves_ = 0;
  std::array<Open, 32> open_{};
  size_t depth_ = 0;
  uint32_t modules_ = 0;
};

inline ScriptCalls& script_calls() {
  thread_local ScriptCalls calls;
  return calls;
}

}  // namespace opstat::adapters::pytorch
