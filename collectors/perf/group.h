#pragma once

#include <optional>

#include "collectors/perf/opener.h"
#include "profile/input.h"

namespace opstat::collectors {

// The counters of one thread, which the CPU starts and stops together.
class Group {
 public:
  Group(uint32_t tid, bool from_exec) : tid_(tid), from_exec_(from_exec) {}

  // Opens and starts them all, or none.
  static Result<Group> open(EventOpener& opener, uint32_t tid, std::span<const EventCode> codes,
                            bool from_exec);

  Result<> add(EventOpener& opener, const EventCode& code);

  std::optional<profile::Reading> read() const;
  // The leader's is first.
  const std::vector<os::Fd>& fds() const { return fds_; }

 private:
  uint32_t tid_;
  bool from_exec_;
  std::vector<os::Fd> fds_;
};

}  // namespace opstat::collectors
