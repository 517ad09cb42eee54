#include "collectors/perf/tracer.h"

#include <algorithm>

#include "os/clock.h"
#include "os/procfs.h"

namespace opstat::collectors {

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
  for (const os::Fd& event : tracer.events_) {
    if (!options.launched) enable(event);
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
  const os::Fd& fd = events_.emplace_back(std::move(*event));
  if (ring != rings.end()) return ring->records.share_with(fd);
  return RecordRing::map(fd, ring_bytes, request.purpose == OpenRequest::Purpose::kRecords)
      .map([&](RecordRing records) {
        rings.push_back({request.cpu, std::move(records), 0});
      });
}

double Tracer::drain(const Consumer& consume) {
  double fullest = 0;
  for (Ring& ring : rings_) {
    const auto cpu = static_cast<uint32_t>(ring.cpu);
    const auto drained = ring.records.drain([&](std::span<const std::byte> bytes) {
      if (const auto record = parse_record(bytes)) {
        ring.last_time = record->input.time;
        consume(cpu, *record);
      }
    });
    fullest = std::max(fullest, drained.fullness);
    if (!drained.overflowed) continue;
    Record loss;
    loss.input = {ring.last_time, 0, profile::InputKind::kLossBegin};
    consume(cpu, loss);
    loss.input = {os::now_ns(), 0, profile::InputKind::kLossEnd};
    consume(cpu, loss);
  }
  return fullest;
}

std::vector<int> Tracer::wakers() const {
  std::vector<int> fds;
  for (const auto* rings : {&rings_, &doorbells_}) {
    for (const Ring& ring : *rings) fds.push_back(ring.records.fd());
  }
  return fds;
}

size_t Tracer::locked_bytes() const {
  size_t bytes = 0;
  for (const auto* rings : {&rings_, &doorbells_}) {
    for (const Ring& ring : *rings) bytes += ring.records.locked_bytes();
  }
  return bytes;
}

}  // namespace opstat::collectors
