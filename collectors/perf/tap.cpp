#include "collectors/perf/tap.h"

#include <sys/ioctl.h>

#include "os/clock.h"

namespace opstat::collectors {
namespace {

void set_enabled(const os::Fd& event, bool enabled) {
  ioctl(event.get(), enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

}  // namespace

Result<> Tap::add_thread(EventOpener& opener, uint32_t tid) {
  const TraceOptions& options = setup_.options;
  std::vector<OpenRequest> requests;
  const auto ask = [&](Purpose purpose, EventCode code, uint32_t period = 0) -> OpenRequest& {
    return requests.emplace_back(
        OpenRequest{.purpose = purpose,
                    .tid = tid,
                    .cpu = setup_.cpu,
                    .wake_bytes = static_cast<uint32_t>(setup_.ring_bytes / 4),
                    .from_exec = setup_.from_exec,
                    .with_children = options.launched,
                    .period = period,
                    .code = code});
  };
  ask(Purpose::kRecords, idle_or_faults(options.faults && !options.adaptive));
  if (options.timer_ns)
    ask(Purpose::kTimer, {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK},
        options.timer_ns);
  if (options.doorbell || setup_.cpu < 0)
    ask(Purpose::kDoorbell, idle_or_faults(false)).wake_bytes = 1;
  if (options.adaptive) {
    ask(Purpose::kFaults, idle_or_faults(true)).from_exec = 0;
    ask(Purpose::kSomeFaults, idle_or_faults(true), setup_.fault_period);
  }
  for (const OpenRequest& request : requests) {
    if (auto opened = open(opener, request); !opened) return opened;
  }
  last_time_ = os::now_ns();
  return {};
}

Result<> Tap::open(EventOpener& opener, const OpenRequest& request) {
  auto event = opener.open(request, -1);
  if (!event) return fail(event.error());
  const int fd = event->get();
  events_.push_back({std::move(*event), request.purpose, request.period ? id_of_event(fd) : 0});
  const bool is_doorbell = request.purpose == Purpose::kDoorbell;
  std::optional<RecordRing>& ring = is_doorbell ? doorbell_ : records_;
  if (ring) return ring->share_with(fd);
  return RecordRing::map(opener, fd, is_doorbell ? os::page_size() : setup_.ring_bytes,
                         !is_doorbell)
      .map([&](RecordRing mapped) { ring = std::move(mapped); });
}

void Tap::enable(bool thins) const {
  const Purpose held_back = thins ? Purpose::kFaults : Purpose::kSomeFaults;
  for (const Event& event : events_) {
    if (event.purpose != held_back) set_enabled(event.fd, true);
  }
}

// The few faults between the two calls get no record, and so are unattributed.
void Tap::set_thinning(bool thins) const {
  for (size_t index = 0; index + 1 < events_.size(); ++index) {
    if (events_[index].purpose != Purpose::kFaults) continue;
    set_enabled(events_[index + !thins].fd, false);
    set_enabled(events_[index + thins].fd, true);
  }
}

void Tap::set_doorbell(bool rings) const {
  for (const Event& event : events_) {
    if (event.purpose == Purpose::kDoorbell) set_enabled(event.fd, rings);
  }
}

bool Tap::has_run() const {
  std::array<uint64_t, 2> count_and_ns{};
  return read(events_.front().fd.get(), count_and_ns.data(), sizeof count_and_ns) > 0 &&
         count_and_ns[1] > 0;
}

void Tap::interpret(Record& record) const {
  const auto event = std::ranges::find(events_, *record.sampled_id, &Event::id);
  if (event == events_.end()) return;
  const bool is_timer = event->purpose == Purpose::kTimer;
  if (is_timer) record.input.kind = profile::InputKind::kTimer;
  record.input.amount = is_timer ? setup_.options.timer_ns : setup_.fault_period;
}

RecordRing::Drained Tap::drain(const Consumer& consume) {
  if (!records_) return {};
  return records_->drain([&](std::span<const std::byte> bytes) {
    std::optional<Record> record = parse_record(bytes);
    if (!record) return;
    if (record->sampled_id) interpret(*record);
    last_time_ = record->input.time;
    consume(*record);
  });
}

std::vector<int> Tap::wakers() const {
  std::vector<int> fds;
  for (const auto* ring : {&records_, &doorbell_}) {
    if (*ring) fds.push_back((*ring)->fd());
  }
  return fds;
}

}  // namespace opstat::collectors
