#include "daemon/counters/record_source.h"

#include "os/clock.h"
#include "profile/report/caveat.h"

namespace opstat::daemon {

void RecordSource::start(bool from_exec) {
  if (target_.plan->is_refused()) return;
  opening_.emplace(target_.pid, from_exec);
  finish_starting();
}

bool RecordSource::finish_starting() {
  if (!opening_) return true;
  const std::optional<Result<>> outcome = opening_->open(opener_);
  if (!outcome) return false;
  if (*outcome && target_.is_owners(target_.pid)) totals_ = std::move(opening_);
  opening_.reset();
  return true;
}

void RecordSource::close() {
  opening_.reset();
  totals_.reset();
}

void RecordSource::add(const profile::Input& input, profile::Timeline::Stream& stream) {
  stream.push(input);
  if (input.kind != profile::InputKind::kRecordLossEnd) return;
  has_lost_records_ = true;
  for (const uint32_t tid : os::threads_of(target_.pid)) {
    if (const auto stat = os::task_stat(target_.pid, tid); stat && stat->state == 'R')
      stream.push({input.time, tid, profile::InputKind::kMaybeRunning});
  }
}

void RecordSource::find_running_threads() {
  if (!totals_ || !target_.plan->records) return;
  const uint64_t before = os::now_ns();
  for (const uint32_t tid : totals_->threads_on_cpu())
    target_.profile.timeline().daemon_stream().push({before, tid, profile::InputKind::kSwitchIn});
}

void RecordSource::restart(profile::EventMask events) {
  profile::for_each_event(events, [&](size_t event) { before_[event] = latest_; });
}

void RecordSource::read_totals(SourceTotals& totals) {
  if (totals_) latest_ = totals_->read();
  for (size_t event = 0; event < target_.plan->layout.count; ++event) {
    const collectors::EventCode& code = target_.plan->options.events[event].code;
    const uint64_t counted =
        code.is_task_clock()    ? profile::minus_or_zero(latest_.cpu_ns, before_[event].cpu_ns)
        : code.is_page_faults() ? profile::minus_or_zero(latest_.faults, before_[event].faults)
                                : 0;
    totals.counted[event] = std::max(totals.counted[event], counted);
  }
}

void RecordSource::describe(profile::EventMask available, v1::Process& out) const {
  using enum profile::Caveat::Kind;
  if (const Result<>& records = target_.plan->records;
      !records && available && !target_.plan->is_refused())
    add_caveat(out, kNoRecords, records.error().message);
  if (has_lost_records_) add_caveat(out, kLostRecords);
}

}  // namespace opstat::daemon
