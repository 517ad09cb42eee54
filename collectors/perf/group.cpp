#include "collectors/perf/group.h"

namespace opstat::collectors {

Result<Group> Group::open(EventOpener& opener, uint32_t tid, std::span<const EventCode> codes,
                          bool from_exec) {
  Group group(tid, from_exec);
  for (const EventCode& code : codes) {
    if (auto added = group.add(opener, code); !added) return fail(added.error());
  }
  // Last, because a member that joins a running group can miss most of its counts.
  if (!from_exec) enable(group.fds_.front());
  return group;
}

Result<> Group::add(EventOpener& opener, const EventCode& code) {
  using Purpose = OpenRequest::Purpose;
  auto fd = opener.open({.purpose = fds_.empty() ? Purpose::kGroupLeader : Purpose::kGroupMember,
                         .tid = tid_,
                         .from_exec = from_exec_,
                         .code = code},
                        fds_.empty() ? -1 : fds_.front().get());
  if (!fd) return fail(fd.error());
  fds_.push_back(std::move(*fd));
  return {};
}

std::optional<profile::Reading> Group::read() const {
  struct {
    uint64_t members = 0;
    profile::Reading reading;
  } values;
  // The thread holds the leader too, and may have added members: then this fails.
  const size_t bytes = (3 + fds_.size()) * sizeof(uint64_t);
  if (::read(fds_.front().get(), &values, bytes) == static_cast<ssize_t>(bytes)) {
    return values.reading;
  }
  // Once a thread has ended, the kernel takes its group apart, and each member stands alone.
  profile::Reading reading;
  for (size_t member = 0; member < fds_.size(); ++member) {
    if (::read(fds_[member].get(), &values, bytes) <= 0 || values.members != 1) return std::nullopt;
    if (member == 0) reading = values.reading;
    reading.values[member] = values.reading.values[0];
  }
  return reading;
}

}  // namespace opstat::collectors
