// Owns the lifetime of inferences, and says which inference a thread's counts belong to.
//
// An inference is open from its begin marker to its end marker. But a worker often marks the end of
// its help a moment after the caller has gone on, and only that marker has the worker's reading. So
// an inference that has ended lives on while such help is open, for up to a second.
#pragma once

#include "profile/attribute/threads.h"

namespace opstat::profile {

class Inferences {
 public:
  Inferences(const Context& context, Threads& threads) : context_(context), threads_(threads) {}

  // The thread's own. A thread that never begins any works for the oldest that is open, which is a
  // guess when several are.
  InferenceId of_thread(const Thread& thread) const {
    if (thread.inference) return thread.inference->id;
    const bool is_apart = thread.begins_inferences || threads_.is_bystander(thread);
    return open_.empty() || is_apart ? 0 : open_.front().id;
  }
  // Of a call that stands on so many of the thread's frames. Inside help, it is that of the help.
  InferenceId of_call(const Thread& thread, size_t depth) const;

  bool has_begun_any() const { return next_id_ > 1; }
  // Whether an inference of this opstat_iteration_kind would make all before it the load.
  bool would_end_load(uint32_t kind) const;
  void begin(Thread& thread, const Input& marker);
  // `whole` is false if any of its markers is missing. Only release() tells the sink.
  void end(Thread& thread, uint64_t time, bool whole);
  void change_phase(Thread& thread, LabelId phase, uint64_t time);
  static void add_tokens(Thread& thread, uint32_t tokens, bool from_adapter);
  static void add_to_request(Thread& thread, const std::string& text);
  // An inference waits for a CPU while at least one of its threads does.
  void begin_cpu_wait(InferenceId id);
  void end_cpu_wait(InferenceId id);
  // Ends the lives that no help prolongs.
  void release();
  // After an exec, the new program has a load of its own.
  void forget_loads() { loads_ended_ = 0; }

 private:
  struct Open {
    InferenceId id = 0;
    uint32_t preempted_threads = 0;
    uint64_t waits_since_ns = 0;
    uint64_t cpu_wait_ns = 0;
  };

  bool is_helped(InferenceId id) const;

  const Context& context_;
  Threads& threads_;
  InferenceId next_id_ = 1;
  std::vector<Open> open_;
  std::vector<std::pair<Inference, bool>> ended_;  // each with whether it is whole
  uint32_t loads_ended_ = 0;                       // one bit for each kind of inference that can
};

}  // namespace opstat::profile
