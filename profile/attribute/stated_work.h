// The FLOPs and bytes of ops for which a program states new ones from call to call.
#pragma once

#include <unordered_map>

#include "profile/call.h"

namespace opstat::profile {

class StatedWork {
 public:
  bool empty() const { return latest_.empty(); }

  void set(uint32_t tid, OpId op, LabelId shape, Work work) {
    const uint64_t key = key_of(op, shape);
    if (latest_.size() >= kMostEntries && !latest_.contains(key)) return;
    latest_[key] = work;
    auto& own = of_threads_[tid];
    if (entries_ < kMostEntries || own.contains(key))
      entries_ += own.insert_or_assign(key, work).second;
  }

  // What the thread has last stated itself, or else what any thread has.
  std::optional<Work> find(uint32_t tid, OpId op, LabelId shape) const {
    const uint64_t key = key_of(op, shape);
    const auto latest = latest_.find(key);
    if (latest == latest_.end()) return std::nullopt;
    const auto own = of_threads_.find(tid);
    return own != of_threads_.end() && own->second.contains(key) ? own->second.at(key)
                                                                 : latest->second;
  }

  void forget_thread(uint32_t tid) {
    if (const auto own = of_threads_.extract(tid)) entries_ -= own.mapped().size();
  }

 private:
  static constexpr size_t kMostEntries = 65'536;

  static uint64_t key_of(OpId op, LabelId shape) { return uint64_t{op} << 32 | shape; }

  std::unordered_map<uint64_t, Work> latest_;
  std::unordered_map<uint32_t, std::unordered_map<uint64_t, Work>> of_threads_;
  size_t entries_ = 0;  // of all threads
};

}  // namespace opstat::profile
