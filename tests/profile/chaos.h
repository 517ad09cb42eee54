#pragma once

#include <random>

#include "tests/profile/script.h"

namespace opstat::profile {

// Makes any input at any time, and keeps its own account of what the threads did.
class Chaos {
 public:
  explicit Chaos(unsigned seed)
      : script(seed % 4 != 0), random_(seed), with_losses_(seed % 2 == 0) {}

  void step() {
    const uint32_t tid = 1 + pick(5);
    const uint32_t roll = pick(100);
    if (roll < 30) {
      const uint32_t amount = pick(4);
      script.work(tid, amount);
      truth[kFaults] += amount;
    } else if (roll < 45) {
      toggle(tid);
    } else if (roll < 47 && with_losses_) {
      script.record(0, Kind::kRecordLossBegin);
      truth[kFaults] += pick(10);
      script.record(0, Kind::kRecordLossEnd);
      script.record(tid, Kind::kMaybeRunning);
    } else if (tid <= 3) {
      mark(tid, roll);
    }
  }

  void stop() {
    while (!running_since_.empty()) toggle(running_since_.begin()->first);
    for (uint32_t tid = 1; tid <= 5; ++tid) {
      const Reading& last = script.reading(tid);
      truth[kCounter] += last.values[kCounter];
      script.profile.timeline().thread_stream(tid).push({++script.now, tid, Kind::kThreadExit},
                                                        &last);
    }
    script.profile.finish();
  }

  Script script;
  Counts truth;

 private:
  uint32_t pick(uint32_t below) { return static_cast<uint32_t>(random_() % below); }

  void toggle(uint32_t tid) {
    const auto since = running_since_.extract(tid);
    script.record(tid, since ? Kind::kSwitchOut : Kind::kSwitchIn);
    if (since) {
      truth[kCpu] += script.now - since.mapped();
    } else {
      running_since_[tid] = script.now;
    }
  }

  void mark(uint32_t tid, uint32_t roll) {
    if (!running_since_.contains(tid)) toggle(tid);
    const OpId op = script.op(std::to_string(pick(4)));
    const LabelId label = script.profile.names().intern_label(std::to_string(pick(3)));
    if (roll < 65) return script.mark(tid, Kind::kBegin, op, label);
    if (roll < 80) return script.mark(tid, Kind::kEnd, op);
    if (roll < 82) return script.mark(tid, Kind::kPhase, label);
    using enum InputKind;
    constexpr std::array kRarer{
        kHelpBegin, kHelpEnd, kTicket,    kPhase,   kInferenceBegin, kInferenceEnd,   kStart,
        kGap,       kResume,  kReading,   kTrial,   kEndAs,          kHelpOpBegin,    kWaitBegin,
        kWaitEnd,   kIdle,    kSpanBegin, kSpanEnd, kTokens,         kUnmarkedWorkers};
    const Kind kind = kRarer[pick(kRarer.size())];
    if (kind == Kind::kEndAs || kind == Kind::kHelpOpBegin || kind == Kind::kSpanBegin)
      return script.mark(tid, kind, op, label);
    script.mark(tid, kind, kind == Kind::kPhase ? label : pick(4), pick(3));
  }

  std::mt19937 random_;
  bool with_losses_;
  std::map<uint32_t, uint64_t> running_since_;
};

}  // namespace opstat::profile
