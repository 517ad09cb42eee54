#include "collectors/perf/each_thread.h"

#include <algorithm>

#include "os/procfs.h"

namespace opstat::collectors {

void EachThread::begin() {
  tids_ = os::threads_of(pid_);
  std::ranges::sort(tids_);
  next_ = 0;
  has_opened_any_ = false;
  ++tries_;
}

std::optional<Result<>> EachThread::open(const Open& open_one,
                                         const std::function<void()>& close_all, size_t most) {
  constexpr int kTries = 8;
  for (;; close_all()) {
    for (; next_ < tids_.size(); ++next_) {
      if (most-- == 0) return std::nullopt;
      const Result<> opened = open_one(tids_[next_]);
      if (!opened && opened.error().code != ESRCH) return opened;
      has_opened_any_ = has_opened_any_ || opened;
    }
    const Result<> outcome =
        has_opened_any_ ? Result<>() : fail_errno("it ended before it could be counted", ESRCH);
    const std::vector<uint32_t> done = std::move(tids_);
    begin();
    if (tries_ > kTries || std::ranges::includes(done, tids_)) return outcome;
  }
}

}  // namespace opstat::collectors
