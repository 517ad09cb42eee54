// Opens inherited events on each thread of a process. A thread that starts meanwhile may or may not
// inherit them, so then all are closed and it begins again, a few times at most.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "os/error.h"

namespace opstat::collectors {

class EachThread {
 public:
  using Open = std::function<Result<>(uint32_t tid)>;

  explicit EachThread(uint32_t pid) : pid_(pid) { begin(); }

  size_t threads() const { return tids_.size(); }
  // Goes on with so many threads at most. Returns nothing while there are more to do.
  std::optional<Result<>> open(const Open& open_one, const std::function<void()>& close_all,
                               size_t most = SIZE_MAX);

 private:
  void begin();

  uint32_t pid_;
  std::vector<uint32_t> tids_;
  size_t next_ = 0;
  int tries_ = 0;
  bool has_opened_any_ = false;
};

}  // namespace opstat::collectors
