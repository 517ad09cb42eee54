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
  IterationId iteration = 0;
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

  Kind kind = Kind::kCall;
  bool waiting = false;
  bool by_op = false;          // help whose call is looked for when it ends
  uint64_t repeats = 1;        // calls with no name share a frame
  uint64_t serial = 0;         // of the call, or of the one it helps
  uint32_t ticket = 0;         // the first that named it
  uint32_t record_losses = 0;  // how many there had been when it began
  Coverage own;
  Coverage of_nested;
  Call call;  // so far
};

inline CallRef reference_to(const Frame& frame) {
  return {frame.serial, frame.call.tid, frame.call.site, frame.call.iteration};
}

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
