// Finds the call that a worker says it helps, and adds the worker's counts to that call.
//
// Help is a frame on the worker's own stack, and its counts reach the call when it ends. If the
// call has ended by then, they go to the sink as late help, which adds counts to an op but no call.
#pragma once

#include "profile/attribute/frames.h"

namespace opstat::profile {

class HelpMatcher {
 public:
  HelpMatcher(const Context& context, Threads& threads, const Inferences& inferences,
              Frames& frames)
      : context_(context), threads_(threads), inferences_(inferences), frames_(frames) {}

  // From now on the ticket names the thread's innermost call.
  void issue_ticket(Thread& thread, uint32_t ticket);
  // Help that names only an op may be for one of the latest calls that have ended.
  void remember_ended(const CallRef& call) { ended_[ended_count_++ % ended_.size()] = call; }
  void forget_ended() { ended_count_ = 0; }
  static constexpr size_t kEndedKept = 64;

  void begin_by_ticket(Thread& thread, const Input& marker);
  void begin_by_op(Thread& thread, const Input& marker);
  void end(Thread& thread, uint64_t time);

  // The thread and the place in its stack of the call that open help is for, if that call is open.
  std::optional<std::pair<Thread*, size_t>> find_call(const Thread& helper,
                                                      const Frame& help) const;
  // Adds what open help has counted so far to its call.
  void deliver_so_far(const Thread& helper, Frame& help);

 private:
  std::optional<CallRef> redeem(uint32_t ticket) const;
  std::optional<CallRef> latest_call(const Thread& helper, const Site& site) const;
  bool resolve(const Thread& helper, Frame& help) const;
  void deliver(const Thread& helper, const Frame& help);
  void deliver_late(Call& late);

  const Context& context_;
  Threads& threads_;
  const Inferences& inferences_;
  Frames& frames_;
  std::vector<std::pair<uint32_t, CallRef>> tickets_;  // the latest, by ticket modulo the size
  std::array<CallRef, kEndedKept> ended_;
  size_t ended_count_ = 0;
};

}  // namespace opstat::profile
