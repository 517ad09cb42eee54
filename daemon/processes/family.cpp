#include "daemon/processes/family.h"

#include <algorithm>

#include "os/clock.h"
#include "os/procfs.h"

namespace opstat::daemon {

using collectors::Record;
using collectors::Tracer;

Family::Family(Services services, const CountingOptions& options,
               const std::vector<ViewerOptions>& all_wanted, Root root, Lease of_root,
               size_t ring_bytes, Listener on_process)
    : services_(services),
      root_(std::move(root)),
      on_process_(std::move(on_process)),
      own_options_(options),
      options_(combine(options, all_wanted, {})),
      ring_bytes_(ring_bytes) {
  const TimeSlice slice(services_.scheduler, *root_.account);
  Result<> records = fail("counting is off");
  if (options_.mode != Mode::kOff) {
    auto tracer = Tracer::open(services_.opener, tracer_options(options_));
    records = tracer ? Result<>() : fail(tracer.error());
    if (tracer) use_tracer(std::move(*tracer));
  }
  const uint64_t now = os::now_ns();
  plan_ = std::make_shared<Plan>(Plan::make(options_, services_.opener, records));
  const std::shared_ptr<Process> process = add(root_.pid, std::move(of_root), root_.name, now);
  collect_records();
  process->start(now, root_.launched);
  if (!root_.launched) process->find_running_threads();
}

Tracer::Options Family::tracer_options(const CountingOptions& options) const {
  const auto counts = [&](bool (collectors::EventCode::*is)() const) {
    return std::any_of(options.events.begin(), options.events.end(),
                       [&](const auto& event) { return (event.code.*is)(); });
  };
  const bool faults = counts(&collectors::EventCode::is_page_faults);
  const bool adaptive = options.mode == Mode::kSampled;
  // An interrupt takes a virtual machine 10 microseconds. Primes keep out of step with loops.
  const double allowed = collectors::allowed_sample_rate() / 2;
  const uint32_t timer_rate = options.for_hot_code && allowed > 997 ? 997
                              : root_.launched && allowed > 199     ? 199
                                                                    : 97;
  return {
      .pid = root_.pid,
      .launched = root_.launched,
      .faults = faults,
      .adaptive = adaptive && faults,
      .timer_ns = counts(&collectors::EventCode::is_task_clock) ? 1'000'000'000 / timer_rate : 0,
      .doorbell = root_.launched || Plan::needs_groups(options),
      // Bursts of faults are what takes most room.
      .ring_bytes =
          adaptive && !root_.launched ? std::max(ring_bytes_ / 2, os::page_size()) : ring_bytes_};
}

void Family::use_tracer(Tracer tracer) {
  watches_.clear();
  tracer_ = std::move(tracer);
  for (const int fd : tracer_->wakers())
    watches_.push_back(
        services_.loop.watch(fd, EventLoop::Trigger::kOnChange, [this] { pace_->wake(); }));
}

Result<> Family::set_viewer_options(const std::vector<ViewerOptions>& all_wanted) {
  CountingOptions options = combine(own_options_, all_wanted, options_.events);
  const auto process = find_living(root_.pid);
  if (!process || options == options_) return {};
  const TimeSlice slice(services_.scheduler, *root_.account);
  // The two tracers overlap, so that no record is lost.
  std::optional<Tracer> next;
  if (tracer_ && tracer_options(options) != tracer_options(options_)) {
    auto opened = Tracer::open(services_.opener, tracer_options(options), &*tracer_);
    if (!opened) return fail(opened.error());
    const std::vector<uint32_t> tids = os::threads_of(root_.pid);
    if (std::none_of(tids.begin(), tids.end(),
                     [&](uint32_t tid) { return process->is_owners(tid); }))
      return fail_errno("it has ended, or is no longer its owner's", ESRCH);
    next = std::move(*opened);
  }
  auto plan = std::make_shared<Plan>(Plan::make(options, services_.opener, plan_->records));
  const uint64_t now = process->stop_counters();
  collect_records(next ? now : UINT64_MAX);
  if (next) {
    use_tracer(std::move(*next));
    traced_since_ = now;
  }
  process->change_plan(plan, now);
  tell_of_thinning(*process, now);
  options_ = std::move(options);
  plan_ = std::move(plan);
  return {};
}

void Family::tell_of_thinning(Process& process, uint64_t time) const {
  if (tracer_ && tracer_->thins_faults())
    process.profile().timeline().daemon_stream().push(profile::Input::thinning(time, true));
}

std::shared_ptr<Process> Family::add(uint32_t pid, Lease lease, std::string name,
                                     uint64_t start_ns) {
  auto process = std::make_shared<Process>(
      services_, plan_, pace_,
      Process::Setup{pid, root_.owner, root_.account, std::move(lease), root_.launched,
                     members_.empty(), std::move(name), own_options_.events.size()},
      start_ns);
  members_.push_back(process);
  living_[pid] = process;
  tell_of_thinning(*process, start_ns);
  on_process_(process);
  return process;
}

std::shared_ptr<Process> Family::find_living(uint32_t pid) const {
  const auto found = living_.find(pid);
  if (found == living_.end()) return nullptr;
  found->second->check_if_gone();
  return found->second->gone() ? nullptr : found->second;
}

bool Family::has_living(const Process& process) const {
  const auto found = living_.find(process.pid());
  return found != living_.end() && found->second.get() == &process;
}

Result<std::shared_ptr<Process>> Family::adopt(uint32_t pid) {
  const TimeSlice slice(services_.scheduler, *root_.account);
  const uint64_t now = os::now_ns();
  drain(now);  // finishes any earlier process with this id
  if (auto known = find_living(pid)) return known;
  return root_.account->take(Resource::kProcesses).map([&](Lease lease) {
    auto process = add(pid, std::move(lease), "", now);
    process->start(now, false);
    return process;
  });
}

void Family::route(uint32_t cpu, const Record& record) {
  if (record.pid == 0) {
    return for_each_living([&](Process& process) { process.add_record(cpu, record); });
  }
  auto found = living_.find(record.pid);
  if (found == living_.end()) {
    const bool forked =
        record.input.kind == profile::InputKind::kThreadStart && record.input.tid == record.pid;
    if (!root_.launched || (!forked && ended_ns_.contains(record.pid))) return;
    // It is not taken in later, with only a part of its counts.
    if (!forked && refused_.contains(record.pid)) {
      if (record.input.kind == profile::InputKind::kThreadExit && record.input.tid == record.pid) {
        refused_.erase(record.pid);
        ended_ns_[record.pid] = record.input.time;
      }
      return;
    }
    auto lease = root_.account->take(Resource::kProcesses);
    if (!lease) {
      no_room_ = lease.error().message;
      refused_.insert(record.pid);
      return;
    }
    const auto parent = living_.find(record.parent_pid);
    const auto child =
        add(record.pid, std::move(*lease), parent == living_.end() ? "" : parent->second->name(),
            record.input.time);
    if (parent != living_.end()) child->inherit_code(*parent->second);
    found = living_.find(record.pid);
  }
  found->second->add_record(cpu, record);
}

double Family::collect_records(uint64_t until) {
  if (!tracer_) return 0;
  return tracer_->drain([&](uint32_t cpu, const Record& record) {
    if (record.pid == 0 || (record.input.time > traced_since_ && record.input.time <= until))
      route(cpu, record);
  });
}

uint64_t Family::collect_if_due(uint64_t now) {
  if (now < pace_->due_ns()) return pace_->due_ns();
  if (!services_.scheduler.may_start(*root_.account, now)) {
    if (root_.account->is_out_of_time(now)) pace_->note_held_back();
    return now + 10 * os::kMillisecond;
  }
  now = os::now_ns();
  collect(now);
  pace_->drained(now, std::exchange(fullest_, 0));
  for_each_living([&](Process& process) {
    process.set_parked(pace_->sleeps_long());
    if (process.gone()) process.wake();
  });
  return pace_->due_ns();
}

void Family::collect(uint64_t now) {
  const TimeSlice slice(services_.scheduler, *root_.account);
  services_.clock.recalibrate(now);
  drain(now);
  if (members_.front()->finished_ns()) close();
}

uint64_t Family::catch_up() {
  const TimeSlice slice(services_.scheduler, *root_.account);
  for_each_living(&Process::check_if_gone);
  for_each_living(&Process::read_counters);
  const uint64_t now = os::now_ns();
  collect(now);
  for_each_living([&](Process& process) { process.profile().catch_up(now); });
  return now;
}

void Family::drain(uint64_t now) {
  // Only those that were gone before this drain have all their records in it.
  std::vector<std::shared_ptr<Process>> gone;
  for (const auto& [pid, process] : living_) {
    if (process->gone()) gone.push_back(process);
  }
  fullest_ = std::max(fullest_, collect_records());
  for_each_living([&](Process& process) {
    services_.scheduler.pause();
    if (!process.started()) process.start(now, false);
    fullest_ = std::max(fullest_, process.collect(now));
    process.profile().advance(now);
  });
  for (const std::shared_ptr<Process>& process : gone) {
    process->finish(os::now_ns());
    living_.erase(process->pid());
    ended_ns_[process->pid()] = now;
  }
  if (!gone.empty()) forget_some();
  std::erase_if(ended_ns_, [&](const auto& ended) { return ended.second + os::kSecond < now; });
}

void Family::for_each_living(const std::function<void(Process&)>& visit) const {
  for (const auto& [pid, process] : living_) visit(*process);
}

// A build script may start millions. Those without markers make way first, the latest first.
void Family::forget_some() {
  constexpr size_t kMostMembers = 1024;
  for (const bool marking : {false, true}) {
    for (size_t index = members_.size() - 1; index > 0 && members_.size() > kMostMembers; --index) {
      Process& process = *members_[index];
      if (!process.finished_ns() || process.has_markers() != marking) continue;
      ++forgotten_;
      forgotten_totals_ += process.profile().totals();
      members_.erase(members_.begin() + static_cast<ptrdiff_t>(index));
    }
  }
}

std::vector<profile::Caveat> Family::caveats() const {
  using enum profile::Caveat::Kind;
  std::vector<profile::Caveat> caveats;
  if (no_room_) caveats.emplace_back(kChildrenRefused, *no_room_);
  std::string totals;
  for (const auto event : {plan_->layout.cpu_time, plan_->layout.faults}) {
    if (event)
      totals += fmt::format("; their {}: {}", plan_->options.events[*event].name,
                            forgotten_totals_[*event]);
  }
  if (forgotten_) caveats.emplace_back(kChildrenUnlisted, forgotten_, totals);
  return caveats;
}

void Family::close() {
  if (std::exchange(closed_, true)) return;
  const TimeSlice slice(services_.scheduler, *root_.account);
  const uint64_t now = os::now_ns();
  for_each_living(&Process::check_if_gone);
  drain(now);
  collect_records();
  for_each_living([&](Process& process) { process.finish(now); });
  living_.clear();
  watches_.clear();
  tracer_.reset();
}

}  // namespace opstat::daemon
