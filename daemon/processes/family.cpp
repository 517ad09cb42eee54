#include "daemon/processes/family.h"

#include <algorithm>

#include "os/clock.h"
#include "os/procfs.h"

namespace opstat::daemon {

using collectors::Record;
using collectors::Tracer;

Family::Family(Services services, const CountingOptions& options,
               const std::vector<ViewerOptions>& all_wanted, Root root, Lease of_root,
               RingBytes ring_bytes, Listener on_process)
    : services_(std::move(services)),
      root_(std::move(root)),
      on_process_(std::move(on_process)),
      own_options_(options),
      options_(combine(options, all_wanted, {})),
      ring_bytes_(ring_bytes) {
  const TimeSlice slice(services_.scheduler, *root_.account);
  Result<> records = fail("counting is off");
  if (options_.mode != Mode::kOff) {
    auto tracer = open_tracer(options_);
    records = tracer ? Result<>() : fail(tracer.error());
    if (tracer) use_tracer(std::move(*tracer));
  }
  const uint64_t now = os::now_ns();
  plan_ = std::make_shared<Plan>(Plan::make(options_, services_.opener, records));
  const std::shared_ptr<Process> process = add(root_.pid, std::move(of_root), root_.name, now);
  collect_records();
  process->start(now, root_.launched, tracer_.get());
  if (root_.launched) return;
  process->find_running_threads();
  process->collect(now, services_.scheduler.deadline());  // which opens its first threads' events
}

collectors::TraceOptions Family::trace_options(const CountingOptions& options) const {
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
      .doorbell = root_.launched || Plan::needs_groups(options)};
}

Result<std::shared_ptr<Tracer>> Family::open_tracer(const CountingOptions& options) const {
  const collectors::TraceOptions trace = trace_options(options);
  // Inherited events are also opened for each CPU on each thread that there is already.
  const size_t cpus = os::online_cpus().size();
  const bool is_large = cpus > services_.inherit_cpus ||
                        cpus * os::thread_count(root_.pid) > 8 * services_.inherit_cpus;
  const auto watch = [&loop = services_.loop, pace = pace_](int fd) {
    return loop.watch(fd, EventLoop::Trigger::kOnChange, [pace] { pace->wake(); });
  };
  const bool is_sampled = options.mode == Mode::kSampled;
  const auto open = [&](bool by_thread) {
    size_t bytes = by_thread ? ring_bytes_.of_thread : ring_bytes_.of_cpu;
    // Bursts of faults are what takes most room.
    if (trace.adaptive && !root_.launched) bytes = std::max(bytes / 2, os::page_size());
    return Tracer::open(services_.opener,
                        {trace, by_thread, bytes, watch, is_sampled && !root_.launched},
                        tracer_.get())
        .map([](Tracer tracer) { return std::make_shared<Tracer>(std::move(tracer)); });
  };
  if (is_large) return open(true);
  // By thread it takes less at once, and goes on trying the threads that have found no room.
  auto inherited = open(false);
  return !inherited && is_sampled && collectors::is_shortage(inherited.error()) ? open(true)
                                                                                : inherited;
}

// Closing an event waits for the CPU that its thread is on.
void Family::use_tracer(std::shared_ptr<Tracer> tracer) {
  if (tracer_) tracer_->stop_watching();
  if (is_by_thread()) services_.background.discard(std::move(tracer_));
  tracer_ = std::move(tracer);
}

bool Family::would_change(const std::vector<ViewerOptions>& all_wanted) const {
  return !root_.launched && combine(own_options_, all_wanted, options_.events) != options_;
}

Result<> Family::set_viewer_options(const std::vector<ViewerOptions>& all_wanted) {
  CountingOptions options = combine(own_options_, all_wanted, options_.events);
  const auto process = find_living(root_.pid);
  if (!process || options == options_) return {};
  // Inherited tracers overlap, so that no record is lost.
  std::shared_ptr<Tracer> next;
  if (tracer_ && trace_options(options) != trace_options(options_)) {
    auto opened = open_tracer(options);
    if (!opened) return fail(opened.error());
    if (!os::any_thread(root_.pid, [&](uint32_t tid) { return process->is_owners(tid); }))
      return fail_errno("it has ended, or is no longer its owner's", ESRCH);
    next = std::move(*opened);
  }
  auto plan = std::make_shared<Plan>(Plan::make(options, services_.opener, plan_->records));
  const uint64_t now = current_ns_ = process->stop_counters();
  Tracer::Pass pass;
  drain_records(pass, {}, next ? now : UINT64_MAX);
  if (next) {
    use_tracer(std::move(next));
    process->use_tracer(tracer_.get());
    traced_since_ = now;
  }
  process->change_plan(plan, now);
  tell_of_thinning(*process, now);
  options_ = std::move(options);
  plan_ = std::move(plan);
  pace_->wake();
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
  // An earlier process with this id must be finished first.
  while (living_.contains(pid) && !find_living(pid)) {
    if (!round_) begin_round();
    if (continue_round({})) end_round();
  }
  if (closed_) return fail("its run has ended");
  if (auto known = find_living(pid)) {
    if (!known->started()) start(*known, os::now_ns());
    return known;
  }
  return root_.account->take(Resource::kProcesses).map([&](Lease lease) {
    auto process = add(pid, std::move(lease), "", os::now_ns());
    start(*process, process->start_ns());
    return process;
  });
}

// By thread, nothing tells of the children that a child has started before it had records.
void Family::start(Process& process, uint64_t now) {
  process.start(now, false, tracer_.get());
  if (!is_by_thread()) return;
  unsearched_.push_back(process.pid());
  pace_->wake();
}

void Family::look_for_children() {
  const bool polls = root_.launched && plan_->layout.by_accounts;
  if (polls && round_->now >= polled_ns_ + AccountSource::kLookEveryNs / 2) {
    polled_ns_ = round_->now;
    for_each_living([&](Process& process) { unsearched_.push_back(process.pid()); });
  }
  for (const uint32_t parent : std::exchange(unsearched_, {})) {
    for (const uint32_t pid : os::children_of(parent)) {
      Record fork;
      fork.pid = pid;
      fork.input = {os::now_ns(), pid, profile::InputKind::kThreadStart};
      // A set-uid child lives on after its counting has ended, and must not be taken in again.
      if (polls && ended_ns_.contains(pid)) ended_ns_[pid] = round_->now;
      if (living_.contains(pid) || ended_ns_.contains(pid)) continue;
      // One that has ended stays listed for as long as its parent does not wait for it.
      if (!polls || os::task_stat(pid, pid).value_or(os::TaskStat{}).state != 'Z') route(pid, fork);
    }
  }
}

void Family::route(uint32_t ring, const Record& record) {
  if (record.pid == 0) {
    return for_each_living([&](Process& process) { process.add_record(ring, record); });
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
    // By thread, it may run another program before it has records.
    const auto parent = is_by_thread() ? living_.end() : living_.find(record.parent_pid);
    const auto child =
        add(record.pid, std::move(*lease), parent == living_.end() ? "" : parent->second->name(),
            record.input.time);
    if (parent != living_.end()) child->inherit_code(*parent->second);
    found = living_.find(record.pid);
  }
  found->second->add_record(ring, record);
}

bool Family::drain_records(Tracer::Pass& pass, os::Deadline deadline, uint64_t until) {
  const auto consume = [&](uint32_t ring, const Record& record) {
    if (record.pid == 0 || (record.input.time > traced_since_ && record.input.time <= until))
      route(ring, record);
  };
  const bool is_done = !tracer_ || tracer_->drain(consume, pass, deadline);
  pace_->note_fullness(pass.fullest);
  return is_done;
}

void Family::collect_records() {
  const TimeSlice slice(services_.scheduler, *root_.account);
  Tracer::Pass pass;
  drain_records(pass, {});
}

void Family::when_current(std::function<void()> task) {
  closed_ ? task() : tasks_.push_back(std::move(task));
}

bool Family::is_awaited() const {
  return is_closing_ || !tasks_.empty() || (round_ && !round_->tasks.empty());
}

uint64_t Family::due_ns(uint64_t now) const {
  if (is_awaited()) return 0;
  const uint64_t due = round_ ? 0 : pace_->due_ns();
  if (due > now || !root_.account->is_out_of_time(now)) return due;
  pace_->note_held_back();
  return now + 10 * os::kMillisecond;
}

void Family::take_step() {
  const TimeSlice slice(services_.scheduler, *root_.account);
  if (!round_) begin_round();
  if (continue_round(services_.scheduler.deadline())) end_round();
  last_step_ns_ = os::now_ns();
}

void Family::begin_round() {
  Round& round = round_.emplace(Round{.tasks = std::exchange(tasks_, {}), .closes = is_closing_});
  pace_->begin_drain();
  for_each_living([&](Process& process) {
    if (round.closes || !round.tasks.empty()) process.check_if_gone();
    if (!round.tasks.empty()) process.read_counters();
    if (process.gone()) round.gone.insert(&process);
    process.before_records();
  });
  current_ns_ = round.now = os::now_ns();
  services_.clock.recalibrate(round.now);
}

bool Family::drain(const std::shared_ptr<Process>& process, os::Deadline deadline) {
  Round& round = *round_;
  if (!process->started()) start(*process, round.now);
  round.has_collected = round.has_collected || process->collect(round.now, deadline);
  if (!round.has_collected) return false;
  const bool ends = round.closes || round.gone.contains(process.get());
  profile::Profile& profile = process->profile();
  if (!(ends || !round.tasks.empty() ? profile.catch_up(round.now, deadline)
                                     : profile.advance(round.now, UINT64_MAX, deadline)))
    return false;
  round.has_collected = false;
  if (!ends) return true;
  process->finish(round.now);
  has_brief_children_ =
      has_brief_children_ || (is_by_thread() && !process->is_root() &&
                              round.now < process->start_ns() + 100 * os::kMillisecond);
  living_.erase(process->pid());
  ended_ns_[process->pid()] = round.now;
  return true;
}

bool Family::continue_round(os::Deadline deadline) {
  Round& round = *round_;
  if (round.records) {
    if (!drain_records(*round.records, deadline)) return false;
    round.records.reset();
    look_for_children();
    for (const auto& [pid, process] : living_) round.left.push_back(process);
  }
  while (!round.left.empty()) {
    if (!drain(round.left.front(), deadline)) return false;
    round.left.pop_front();
    if (deadline.has_passed()) return false;
  }
  while (!round.tasks.empty()) {
    round.tasks.front()();
    round.tasks.pop_front();
    if (deadline.has_passed()) return false;
  }
  return true;
}

void Family::end_round() {
  const Round round = *std::exchange(round_, std::nullopt);
  if (!round.gone.empty()) forget_some();
  std::erase_if(ended_ns_,
                [&](const auto& ended) { return ended.second + os::kSecond < round.now; });
  if (members_.front()->finished_ns()) close();
  if (tracer_) tracer_->set_quiet(pace_->churns());
  pace_->drained(round.now);
  for_each_living([&](Process& process) {
    process.set_parked(pace_->sleeps_long());
    if (process.gone() || !process.started()) process.wake();
  });
  if (!round.closes) return;
  for_each_living(
      [&](Process& process) { process.finish(round.now); });  // those that have just come
  living_.clear();
  use_tracer(nullptr);
  closed_ = true;
  for (const auto& task : std::exchange(tasks_, {})) task();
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
  if (has_brief_children_) caveats.emplace_back(kLateChildren);
  if (plan_->layout.by_accounts && members_.size() > 1) caveats.emplace_back(kPolledChildren);
  return caveats;
}

}  // namespace opstat::daemon
