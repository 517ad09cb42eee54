#include "daemon/processes/process.h"

#include <poll.h>

#include "os/clock.h"
#include "os/procfs.h"
#include "os/text.h"

namespace opstat::daemon {

Process::Process(Services services, std::shared_ptr<const Plan> plan, std::shared_ptr<Pace> pace,
                 Setup setup, uint64_t start_ns)
    : services_(std::move(services)),
      pace_(std::move(pace)),
      setup_(std::move(setup)),
      start_ns_(start_ns),
      flight_recorder_(services_.flight_budget, start_ns),
      kept_profile_(
          std::make_shared<profile::Profile>(plan->layout, plan->options.follow_workers, start_ns)),
      code_(services_.binaries, pid(), owner().uid),
      target_{pid(), owner().uid, std::move(plan), profile_} {
  limits_.has_skipped = target_.plan->options.every > 1;
  target_.threads[pid()];
  groups_.counters().set_watched(is_launched());
  profile_.set_locator(&code_);
  profile_.set_budget([this](size_t cells) -> Lease {
    // Once refused, it does not ask again for each call.
    if (!limits_.rows && account().used(Resource::kRows) + cells > account().most(Resource::kRows))
      return nullptr;
    auto lease = account().take(Resource::kRows, cells);
    if (!lease) limits_.rows = fail(lease.error());
    return lease.value_or(nullptr);
  });
  profile_.names().set_budget([this](size_t units) { return add_names(units); });
  if (!services_.flight_budget.is_off())
    profile_.add_viewer(profile::kFlightRecorder, flight_recorder_.sink());
  auto pidfd = os::open_pidfd(pid());
  const auto stat = os::task_stat(pid(), pid());
  if (stat && setup_.name.empty()) setup_.name = stat->name;
  parent_pid_ = stat ? stat->parent : 0;
  constexpr uint64_t kNsPerTick = 10 * os::kMillisecond;
  id_ = fmt::format("{}-{}", pid(), stat ? stat->start_ticks : start_ns / kNsPerTick);
  own_pid_ = owner().pid_namespace ? os::own_pid_of(pid()) : pid();
  cgroup_ = os::cgroup_of(pid());
  gone_ = !pidfd;
  if (gone_) return;
  pidfd_ = std::move(*pidfd);
  exit_watch_ = services_.loop.watch(pidfd_.get(), EventLoop::Trigger::kOnChange,
                                     [this] { check_if_gone(); });
}

Process::~Process() {
  account().remove(Resource::kOpNames, profile_.names().units());
  services_.background.discard(std::move(kept_profile_));
}

const std::optional<Pod>& Process::pod() {
  if (!pod_ && !finished_ns_ && !services_.container_logs.empty())
    pod_ = find_pod(services_.container_logs, cgroup_);
  return pod_;
}

bool Process::awaits_pod(uint64_t now) {
  return now < start_ns_ + 10 * os::kSecond && !services_.container_logs.empty() &&
         !container_id_in(cgroup_).empty() && !pod();
}

void Process::check_if_gone() {
  pollfd exit{pidfd_.get(), POLLIN, 0};
  gone_ = gone_ || poll(&exit, 1, 0) > 0;
  if (gone_) wake();
}

// The kernel has ended its events by then, with a record as if its thread had exited.
void Process::end_if_closed() {
  if (!std::exchange(may_be_closed_, false) || owner().uid == 0) return;
  // In a launched container, processes may be other users' all along.
  const auto user = os::who_may_inspect(pid());
  if (is_launched() ? user != 0U : user == owner().uid) return;
  // One that exits is root's too. Asked in this order, it cannot pass for a closed one.
  const auto stat = os::task_stat(pid(), pid());
  limits_.closed_to_user = stat && !stat->exiting;
  gone_ = gone_ || limits_.closed_to_user;
}

bool Process::add_names(size_t units) {
  if (limits_.names) limits_.names = account().add(Resource::kOpNames, units);
  return limits_.names.has_value();
}

void Process::start(uint64_t now, bool from_exec, collectors::Tracer* tracer) {
  started_ = true;
  check_if_gone();
  limits_.was_missed = gone_ && tracer && tracer->is_by_thread();
  if (gone_ || plan().is_off()) return;
  if (!from_exec && !knows_code_ && plan().records) code_.read_maps(0);
  profile_.catch_up(now);
  profile_before_ = profile_.totals();
  for (CountSource* source : sources_) source->start(from_exec);
  follower_.use(tracer, from_exec);
  if (!from_exec && !follower_.is_active()) threads_.open_all_groups();
  threads_.name_all();
}

void Process::use_tracer(collectors::Tracer* tracer) { follower_.use(tracer, false); }

void Process::inherit_code(const Process& parent) {
  code_.inherit(parent.code_, start_ns_);
  knows_code_ = true;
}

uint64_t Process::stop_counters() {
  if (plan().has_groups()) {
    groups_.counters().disable_all();
    rings_.retire_all(false);
  } else {
    rings_.drain_now();
  }
  const uint64_t now = os::now_ns();
  groups_.counters().hand_over_all(now);
  read_counters();
  return now;
}

void Process::change_plan(std::shared_ptr<const Plan> next, uint64_t stopped_ns) {
  profile_.catch_up(stopped_ns);
  const CountingOptions& options = next->options;
  const profile::EventMask fresh = indices_of(options.events, options.events) &
                                   ~indices_of(plan().options.events, options.events);
  const profile::Counts totals = profile_.totals();
  profile::for_each_event(fresh, [&](size_t event) { profile_before_[event] = totals[event]; });
  records_.restart(fresh);
  accounts_.restart(fresh);
  const bool changes_markers = next->layout.by_accounts != plan().layout.by_accounts;
  target_.plan = std::move(next);
  profile_.configure(plan().layout, options.follow_workers, fresh);
  groups_.counters().set_plan(plan(), fresh);
  limits_.has_skipped = limits_.has_skipped || options.every > 1;
  planned_ns_ = stopped_ns;
  instruct_program();
  threads_
      .open_all_groups();  // a thread that marks is sampled too, until it comes for its counters
  threads_.update(true, services_.scheduler.deadline());
  if (changes_markers || (options.mode == Mode::kExact && plan().has_groups()))
    rings_.retire_all(true);
  read_counters();
}

void Process::instruct_program() const {
  rings_.for_each_session([&](Session& session) {
    session.set_series_epoch(plan().options.marks_all ? 0 : static_cast<uint32_t>(planned_ns_) | 1);
    session.set_every(plan().options.every);
    session.set_new_threads(threads_.new_threads_flags());
    session.set_workers(accounts_.workers());
  });
}

Result<RingSet::Grant> Process::open_session(const opstat_hello& hello,
                                             std::shared_ptr<Session>& session) {
  target_.has_markers = true;
  if (plan().is_off()) return fail("counting is off");
  quota_.update(os::now_ns());
  if (!(hello.capabilities & OPSTAT_CAN_ACCOUNT)) accounts_.note_old_header();
  auto memory =
      rings_.open_session(session, hello.capabilities & OPSTAT_CAN_POOL
                                       ? std::bind_front(&ThreadTracker::find_owner, &threads_)
                                       : RingSet::FindOwner());
  if (!memory) {
    threads_.note_ringless(hello.tid, memory.error().message);
    return memory;
  }
  instruct_program();
  if (const auto stat = os::task_stat(pid(), pid())) setup_.name = stat->name;
  if (std::string cgroup = os::cgroup_of(pid()); !cgroup.empty()) cgroup_ = std::move(cgroup);
  return memory;
}

Result<ThreadTracker::Grant> Process::attach_thread(const opstat_hello& hello, uid_t peer,
                                                    const std::shared_ptr<Session>& session) {
  if (finished_ns_) return fail("it is not to be counted");
  return threads_.attach(hello, peer, session);
}

void Process::note_ringless(uint32_t own_tid, const std::string& why) {
  if (!finished_ns_) threads_.note_ringless(own_tid, why);
}

void Process::set_parked(bool parked) {
  rings_.for_each_session([&](Session& session) { session.set_parked(parked); });
}

void Process::add_record(uint32_t ring, const collectors::Record& record) {
  using enum profile::InputKind;
  const profile::Input& input = record.input;
  if (record.mapped) return code_.add(input.time, *record.mapped, record.name);
  profile::Timeline::Stream& stream = profile_.timeline().record_stream(ring);
  if (input.kind == kExec) {
    (input.tid == pid() ? setup_.name : target_.threads[input.tid].name) =
        os::valid_utf8(record.name);
    if (record.only_name) return;
    threads_.note_exec();  // the thread that called exec has taken the process's id
  } else if (input.kind == kThreadStart) {
    threads_.note_start(input.tid, input.time);
  } else if (input.kind == kThreadExit) {
    may_be_closed_ = may_be_closed_ || input.tid == pid();
    follower_.note(input, stream);
    return threads_.end(input, stream);
  } else if (input.kind == kRecordLossEnd) {
    may_be_closed_ = true;
    code_.read_maps(input.time);
    threads_.note_lost_records();
  }
  records_.add(input, stream);
  follower_.note(input, stream);
}

void Process::follow_up(uint64_t now, os::Deadline deadline) {
  groups_.counters().set_watched(is_launched() || profile_.is_watched());
  // The threads' records must not begin before the totals that they are checked against.
  if (records_.is_starting()) {
    if (!records_.finish_starting()) return pace_->wake();
    if (!follower_.is_active()) records_.find_running_threads();
  }
  if (threads_.update(started_, deadline) && !plan().records) may_be_closed_ = true;
  end_if_closed();
  if (has_markers()) quota_.update_if_due(os::now_ns());
  code_.advance(profile::minus_or_zero(profile_.last_input_ns(), os::kSecond));
  code_.look_for_perf_map(now);
  instruct_program();
}

bool Process::collect(uint64_t now, os::Deadline deadline) {
  if (!next_source_) follow_up(now, deadline);
  for (next_source_ = next_source_.value_or(0); *next_source_ < sources_.size(); ++*next_source_) {
    if (!sources_[*next_source_]->drain(now, deadline)) return false;
  }
  next_source_.reset();
  return true;
}

void Process::finish(uint64_t now) {
  if (has_markers()) quota_.update(os::now_ns());
  pod();  // before the kubelet removes the container
  follower_.use(nullptr, false);
  // An exit record says better when it ended than the moment at which we noticed.
  finished_ns_ =
      gone_ && plan().records && !records_.has_lost_records() ? profile_.last_input_ns() : now;
  accounts_.finish(now);
  threads_.end_all(now);
  profile_.finish();
  flight_recorder_.finish();
  code_.finish();
  read_counters();
  for (CountSource* source : sources_) source->close();
  exit_watch_.reset();
  pidfd_.reset();
  setup_.lease.reset();
}

void Process::read_counters() {
  SourceTotals totals;
  for (CountSource* source : sources_) source->read_totals(totals);
  profile_.set_counters(profile_before_ + totals.counted, totals.of_marking_threads);
  profile_.set_throttled(totals.throttled);
}

}  // namespace opstat::daemon
