#include "collectors/perf/tracer.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cstring>

#include "os/clock.h"
#include "os/procfs.h"

namespace opstat::collectors {
namespace {

constexpr size_t kLongestRecord = 128;

}  // namespace

Result<Tracer> Tracer::open(EventOpener& opener, const Options& options) {
  Tracer tracer;
  const auto reset = [&] {
    tracer = {};
    tracer.cpus_ = os::online_cpus();
  };
  Options fitting = options;
  for (;; fitting.ring_bytes /= 2) {
    reset();
    const auto opened = open_for_threads(
        options.pid, [&](uint32_t tid) { return tracer.open_thread(opener, fitting, tid); }, reset);
    if (opened) break;
    if (opened.error().code != ENOMEM || fitting.ring_bytes <= os::page_size()) {
      return fail(opened.error());
    }
  }
  if (!options.launched) {
    for (const Ring& ring : tracer.rings_) enable(ring.event);
    for (const Ring& ring : tracer.doorbells_) enable(ring.event);
    for (const os::Fd& event : tracer.others_) enable(event);
  }
  return tracer;
}

Result<> Tracer::open_thread(EventOpener& opener, const Options& options, uint32_t tid) {
  for (const int cpu : cpus_) {
    OpenRequest request{.purpose = OpenRequest::Purpose::kRecords,
                        .tid = tid,
                        .cpu = cpu,
                        .wake_bytes = static_cast<uint32_t>(options.ring_bytes / 4),
                        .from_exec = options.launched,
                        .with_children = options.launched,
                        .code = idle_or_faults(options.faults)};
    if (auto opened = open_event(opener, request, options.ring_bytes, rings_); !opened)
      return opened;
    if (!options.doorbell) continue;
    request.purpose = OpenRequest::Purpose::kDoorbell;
    request.wake_bytes = 1;
    request.code = idle_or_faults(false);
    if (auto opened = open_event(opener, request, os::page_size(), doorbells_); !opened)
      return opened;
  }
  return {};
}

Result<> Tracer::open_event(EventOpener& opener, const OpenRequest& request, size_t ring_bytes,
                            std::vector<Ring>& rings) {
  auto event = opener.open(request, -1);
  if (!event) return fail(event.error());
  const auto ring = std::find_if(rings.begin(), rings.end(),
                                 [&](const Ring& each) { return each.cpu == request.cpu; });
  if (ring != rings.end()) {
    if (ioctl(event->get(), PERF_EVENT_IOC_SET_OUTPUT, ring->event.get()) != 0) {
      return fail_errno("cannot share a ring between threads");
    }
    others_.push_back(std::move(*event));
    return {};
  }
  // The kernel overwrites a ring that is mapped read-only, so a doorbell needs no draining.
  auto mapping = os::Mapping::create(event->get(), os::page_size() + ring_bytes,
                                     request.purpose == OpenRequest::Purpose::kRecords);
  if (!mapping && mapping.error().code == ENODEV) return fail_errno("the thread has ended", ESRCH);
  if (!mapping) {
    return fail(Error{
        "opstatd may lock no more memory; raise `ulimit -l`, or LimitMEMLOCK in its unit", ENOMEM});
  }
  rings.push_back({request.cpu, std::move(*event), std::move(*mapping), 0});
  return {};
}

double Tracer::drain(const Consumer& consume) {
  double fullest = 0;
  for (Ring& ring : rings_) fullest = std::max(fullest, drain_ring(ring, consume));
  return fullest;
}

double Tracer::drain_ring(Ring& ring, const Consumer& consume) {
  auto& page = ring.mapping.header<perf_event_mmap_page>();
  const std::byte* data = ring.mapping.data() + page.data_offset;
  const uint64_t size = page.data_size;
  const uint64_t tail = page.data_tail;
  const auto cpu = static_cast<uint32_t>(ring.cpu);
  // Acquire: pairs with the kernel's barrier before it moves the head.
  const uint64_t head = __atomic_load_n(&page.data_head, __ATOMIC_ACQUIRE);
  if (head == tail) return 0;

  std::array<std::byte, kLongestRecord> copy{};
  for (uint64_t at = tail; at < head;) {
    const uint64_t offset = at & (size - 1);
    perf_event_header header{};
    std::memcpy(&header, data + offset, sizeof header);
    at += std::max<uint64_t>(header.size, sizeof header);
    if (header.size > copy.size()) continue;
    const size_t before_end = std::min<uint64_t>(header.size, size - offset);
    std::memcpy(copy.data(), data + offset, before_end);
    std::memcpy(copy.data() + before_end, data, header.size - before_end);
    if (const auto record = parse_record({copy.data(), header.size})) {
      ring.last_time = record->input.time;
      consume(cpu, *record);
    }
  }
  // Also a full barrier: the kernel sees the room before we look how far it had come without it.
  __atomic_store_n(&page.data_tail, head, __ATOMIC_SEQ_CST);

  // The kernel tells of a loss only with its next record, which may come too late to be of use.
  if (__atomic_load_n(&page.data_head, __ATOMIC_SEQ_CST) - tail + kLongestRecord > size) {
    Record loss;
    loss.input = {ring.last_time, 0, profile::InputKind::kLossBegin};
    consume(cpu, loss);
    loss.input = {os::now_ns(), 0, profile::InputKind::kLossEnd};
    consume(cpu, loss);
  }
  return static_cast<double>(head - tail) / static_cast<double>(size);
}

std::vector<int> Tracer::wakers() const {
  std::vector<int> fds;
  for (const auto* rings : {&rings_, &doorbells_}) {
    for (const Ring& ring : *rings) fds.push_back(ring.event.get());
  }
  return fds;
}

size_t Tracer::locked_bytes() const {
  size_t bytes = 0;
  for (const auto* rings : {&rings_, &doorbells_}) {
    for (const Ring& ring : *rings) bytes += ring.mapping.size();
  }
  return bytes;
}

}  // namespace opstat::collectors
