// The calls that are open on one thread, and what becomes of their counts when they close.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "profile/call.h"

namespace opstat::profile {

// Enough to add to a call from another thread, even after it has ended.
struct CallRef {
  uint64_t serial = 0;
  uint32_t tid = 0;
  Site site;
  InferenceId inference = 0;
};

// What the pieces of a call have taken so far.
struct Cut {
  Call taken;               // the call as if it had ended at the last cut
  bool is_counted = false;  // one of the pieces has stood for the call itself
};

struct Frame {
  enum class Kind : uint8_t {
    kCall,
    kHelp,
    // What runs in these is not known, so their counts are unattributed.
    kUnknownHelp,
    kBegunUnseen,  // before the thread had a ring
    kBeginLost,
    kGap,
  };

  bool known() const { return kind == Kind::kCall || kind == Kind::kHelp; }
  bool is_help() const { return kind == Kind::kHelp || kind == Kind::kUnknownHelp; }
  // How many begins of calls it stands for.
  uint64_t calls() const { return is_help() || kind == Kind::kGap ? 0 : repeats; }

  Kind kind = Kind::kCall;
  bool waiting = false;
  bool has_unmarked_workers = false;  // though its op has a marked pool
  bool by_op = false;                 // help whose call is looked for when it ends
  uint64_t repeats = 1;               // calls with no name share a frame
  uint64_t serial = 0;                // of the call, or of the one it helps
  uint32_t ticket = 0;                // the first that named it
  uint32_t record_losses = 0;         // how many there had been when it began
  InferenceId inference = 0;  // that its counts go to now; the call keeps the one it began in
  std::shared_ptr<Cut> cut;   // none until it is open at the boundary of an inference
  uint64_t switches = 0;      // to a thread that works for it
  uint64_t unseen_ns = 0;     // for which such threads may have run before their records began
  Coverage own;
  Coverage of_nested;
  Call call;  // so far
};

inline CallRef reference_to(const Frame& frame) {
  return {frame.serial, frame.call.tid, frame.call.site, frame.inference};
}

// Scales the frame's counts up for the time in which their events were not on the PMU.
void make_up_for_gaps(Frame& frame);

class CallStack {
 public:
  static constexpr size_t kDeepest = 256;

  bool empty() const { return frames_.empty(); }
  size_t depth() const { return frames_.size(); }
  Frame& at(size_t index) const { return *frames_[index]; }
  Frame& top() const { return *frames_.back(); }

  bool is_in_gap() const { return !empty() && top().kind == Frame::Kind::kGap; }
  // Whether the thread runs an op of its own, as far as can be known: helping does not count.
  bool has_own_call() const { return frames_.size() > helps_; }

  bool has_help() const { return helps_ > 0; }

  // The calls of all frames as they would be if they ended at `time`, the outermost first.
  std::vector<Call> calls_until(uint64_t time) const;

  Frame& push(Frame::Kind kind, uint64_t time);

  // The innermost frame that matches.
  template <typename Match>
  std::optional<size_t> find(Match&& match) const {
    for (size_t index = frames_.size(); index-- > 0;) {
      if (match(*frames_[index])) return index;
    }
    return std::nullopt;
  }

  // Removes a frame and adds its counts to what is nested in the frames around it. `reported` says
  // whether it becomes a call. The result holds until the next push.
  Frame& remove(size_t index, uint64_t time, bool reported);

  // Makes the outermost frame a lost one, which also stands for so many removed frames.
  void lose_outermost(uint64_t repeats);

 private:
  std::vector<std::unique_ptr<Frame>> frames_;
  std::vector<std::unique_ptr<Frame>> spare_;
  size_t helps_ = 0;
};

}  // namespace opstat::profile
