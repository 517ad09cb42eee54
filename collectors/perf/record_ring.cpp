#include "collectors/perf/record_ring.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cstring>
#include <vector>

namespace opstat::collectors {

Result<RecordRing> RecordRing::map(EventOpener& opener, int event, size_t bytes, bool drained) {
  auto leave = opener.lock_memory(os::page_size() + bytes);
  if (!leave) return fail(Error{leave.error().message, ENOMEM});
  auto mapping = os::Mapping::create(event, os::page_size() + bytes, drained);
  if (!mapping && mapping.error().code == ENODEV) return fail_errno("the thread has ended", ESRCH);
  if (!mapping) {
    return fail(Error{
        "opstatd may lock no more memory; raise `ulimit -l`, or LimitMEMLOCK in its unit", ENOMEM});
  }
  RecordRing ring;
  ring.fd_ = event;
  ring.mapping_ = std::move(*mapping);
  ring.leave_ = std::move(*leave);
  return ring;
}

Result<> RecordRing::share_with(int event) const {
  if (ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, fd_) == 0) return {};
  return fail_errno("cannot share a ring between events");
}

RecordRing::Drained RecordRing::drain(
    const std::function<void(std::span<const std::byte>)>& consume) {
  constexpr size_t kLongestRecord = 512;  // but for those with long paths
  auto& page = mapping_.header<perf_event_mmap_page>();
  const std::byte* data = mapping_.data() + page.data_offset;
  const uint64_t size = page.data_size;
  const uint64_t tail = page.data_tail;
  // Acquire: pairs with the kernel's barrier before it moves the head.
  const uint64_t head = __atomic_load_n(&page.data_head, __ATOMIC_ACQUIRE);
  if (head == tail) return {};

  std::vector<std::byte> joined;
  for (uint64_t at = tail; at < head;) {
    const uint64_t offset = at & (size - 1);
    perf_event_header header{};
    std::memcpy(&header, data + offset, sizeof header);
    at += std::max<uint64_t>(header.size, sizeof header);
    std::span record(data + offset, std::min<uint64_t>(header.size, size - offset));
    if (record.size() < header.size) {
      joined.assign(record.begin(), record.end());
      joined.insert(joined.end(), data, data + header.size - record.size());
      record = joined;
    }
    consume(record);
  }
  // Also a full barrier: the kernel sees the room before we look how far it had come without it.
  __atomic_store_n(&page.data_tail, head, __ATOMIC_SEQ_CST);

  // The kernel tells of a loss only with its next record, which may come too late to be of use.
  return {static_cast<double>(head - tail) / static_cast<double>(size),
          __atomic_load_n(&page.data_head, __ATOMIC_SEQ_CST) - tail + kLongestRecord > size};
}

}  // namespace opstat::collectors
