#include "collectors/perf/tracer.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <set>

#include "os/clock.h"
#include "os/procfs.h"

namespace opstat::collectors {

Result<Tracer> Tracer::open(EventOpener& opener, const Options& options, const Tracer* replaces) {
  Tracer tracer;
  const auto reset = [&] {
    tracer = {};
    tracer.options_ = options;
    tracer.fault_rate_ =
        replaces && replaces->options_.adaptive ? replaces->fault_rate_ : FaultRate(!replaces);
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
  std::set<int> held_back;
  for (const auto& [each, some] : tracer.fault_events_)
    held_back.insert(tracer.thins_faults() ? each : some);
  for (const os::Fd& event : tracer.events_) {
    if (!options.launched && !held_back.contains(event.get())) enable(event);
  }
  return tracer;
}

Result<> Tracer::open_thread(EventOpener& opener, const Options& options, uint32_t tid) {
  using Purpose = OpenRequest::Purpose;
  const OpenRequest common{.tid = tid,
                           .wake_bytes = static_cast<uint32_t>(options.ring_bytes / 4),
                           .from_exec = options.launched,
                           .with_children = options.launched,
                           .code = {}};
  std::vector<OpenRequest> requests;
  const auto ask = [&](Purpose purpose, EventCode code, uint32_t period = 0) -> OpenRequest& {
    OpenRequest& request = requests.emplace_back(common);
    request.purpose = purpose;
    request.code = code;
    request.period = period;
    return request;
  };
  ask(Purpose::kRecords, idle_or_faults(options.faults && !options.adaptive));
  if (options.timer_ns)
    ask(Purpose::kTimer, {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK},
        options.timer_ns);
  if (options.doorbell) ask(Purpose::kDoorbell, idle_or_faults(false)).wake_bytes = 1;
  if (options.adaptive) {
    ask(Purpose::kFaults, idle_or_faults(true)).from_exec = 0;
    ask(Purpose::kSomeFaults, idle_or_faults(true), fault_rate_.period());
  }
  for (const int cpu : cpus_) {
    for (OpenRequest& request : requests) {
      request.cpu = cpu;
      auto opened = request.purpose == Purpose::kDoorbell
                        ? open_event(opener, request, os::page_size(), doorbells_)
                        : open_event(opener, request, options.ring_bytes, rings_);
      if (!opened) return opened;
    }
    if (options.adaptive) fault_events_.emplace_back(events_.end()[-2].get(), events_.back().get());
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
  if (request.period) purposes_[id_of_event(fd.get())] = request.purpose;
  if (ring != rings.end()) return ring->records.share_with(fd.get());
  return RecordRing::map(opener, fd.get(), ring_bytes,
                         request.purpose == OpenRequest::Purpose::kRecords)
      .map([&](RecordRing records) {
        rings.push_back({request.cpu, std::move(records), 0});
      });
}

void Tracer::interpret(Record& record) {
  profile::Input& input = record.input;
  if (input.kind == profile::InputKind::kThreadExit) fault_rate_.add_exit(input.time);
  if (!record.sampled_id) return;
  const auto found = purposes_.find(*record.sampled_id);
  if (found != purposes_.end() && found->second == OpenRequest::Purpose::kTimer) {
    input.kind = profile::InputKind::kTimer;
    input.amount = options_.timer_ns;
    return;
  }
  if (found != purposes_.end()) input.amount = fault_rate_.period();
  fault_rate_.add(input.amount);
}

// The few faults between the two calls get no record, and so are unattributed.
void Tracer::adapt(const Consumer& consume) {
  const uint64_t before = os::now_ns();
  if (!options_.adaptive || !fault_rate_.update(before)) return;
  const bool thins = fault_rate_.thins();
  for (const auto& [each, some] : fault_events_) {
    ioctl(thins ? each : some, PERF_EVENT_IOC_DISABLE, 0);
    ioctl(thins ? some : each, PERF_EVENT_IOC_ENABLE, 0);
  }
  Record change;
  change.input = profile::Input::thinning(thins ? before : os::now_ns(), thins);
  consume(0, change);
}

double Tracer::drain(const Consumer& consume) {
  double fullest = 0;
  for (Ring& ring : rings_) {
    const auto cpu = static_cast<uint32_t>(ring.cpu);
    const auto drained = ring.records.drain([&](std::span<const std::byte> bytes) {
      if (auto record = parse_record(bytes)) {
        interpret(*record);
        ring.last_time = record->input.time;
        consume(cpu, *record);
      }
    });
    fullest = std::max(fullest, drained.fullness);
    if (!drained.overflowed) continue;
    Record loss;
    loss.input = {ring.last_time, 0, profile::InputKind::kRecordLossBegin};
    consume(cpu, loss);
    loss.input = {os::now_ns(), 0, profile::InputKind::kRecordLossEnd};
    consume(cpu, loss);
  }
  adapt(consume);
  return fullest;
}

std::vector<int> Tracer::wakers() const {
  std::vector<int> fds;
  for (const auto* rings : {&rings_, &doorbells_}) {
    for (const Ring& ring : *rings) fds.push_back(ring.records.fd());
  }
  return fds;
}

}  // namespace opstat::collectors
