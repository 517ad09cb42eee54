#pragma once

#include <functional>
#include <span>

#include "collectors/perf/opener.h"
#include "os/mapping.h"

namespace opstat::collectors {

// The memory into which the kernel writes the records of some events.
class RecordRing {
 public:
  struct Drained {
    double fullness = 0;
    bool overflowed = false;  // records may be missing, from the last one until now
  };

  // The error's code is ENOMEM if no more memory may be locked. One that is not `drained` is
  // overwritten by the kernel, and only of use for waking a reader.
  static Result<RecordRing> map(EventOpener& opener, int event, size_t bytes, bool drained = true);

  // Makes another event of the same thread, or on the same CPU, write here too.
  Result<> share_with(int event) const;

  Drained drain(const std::function<void(std::span<const std::byte> record)>& consume);

  // Signals, edge-triggered, when there is reason to drain.
  int fd() const { return fd_; }

 private:
  int fd_ = -1;
  os::Mapping mapping_;
  std::shared_ptr<void> leave_;
};

}  // namespace opstat::collectors
