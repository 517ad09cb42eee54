#include "daemon/attach/process.h"

#include <poll.h>

#include "os/clock.h"
#include "os/procfs.h"
#include "os/text.h"

namespace opstat::daemon {
namespace {

using profile::Input;
using profile::InputKind;

constexpr size_t kMostThreads = 8192;

}  // namespace

Process::Process(Services services, std::shared_ptr<const Plan> plan, std::shared_ptr<Pace> pace,
                 Setup setup, uint64_t start_ns)
    : services_(services),
      plan_(std::move(plan)),
      pace_(std::move(pace)),
      setup_(std::move(setup)),
      start_ns_(start_ns),
      flight_recorder_(services_.flight_budget, start_ns),
      profile_(plan_->layout, plan_->options.follow_workers, start_ns),
      code_(services_.binaries, pid(), owner().uid),
      has_skipped_(plan_->options.every > 1),
      rings_(services_.clock, account(), profile_, thread_list_, pid()),
      counters_(*plan_, services_.opener, services_.loop, *pace_, profile_.timeline()) {
  counters_.set_watched(is_launched());
  profile_.set_locator(&code_);
  profile_.set_pause([this] { services_.turns.pause(); });
  profile_.names().set_budget([this](size_t units) { return add_names(units); });
  if (!services_.flight_budget.is_off())
    profile_.add_viewer(profile::kFlightRecorder, flight_recorder_.sink());
  auto pidfd = os::open_pidfd(pid());
  const auto stat = os::task_stat(pid(), pid());
  if (stat && setup_.name.empty()) setup_.name = stat->name;
  constexpr uint64_t kNsPerTick = 10 * os::kMillisecond;
  id_ = fmt::format("{}-{}", pid(), stat ? stat->start_ticks : start_ns / kNsPerTick);
  cgroup_ = os::cgroup_of(pid());
  gone_ = !pidfd;
  if (gone_) return;
  pidfd_ = std::move(*pidfd);
  exit_watch_ = services_.loop.watch(pidfd_.get(), EventLoop::Trigger::kOnChange,
                                     [this] { check_if_gone(); });
}

Process::~Process() { account().remove(Resource::kOpNames, profile_.names().units()); }

void Process::check_if_gone() {
  pollfd exit{pidfd_.get(), POLLIN, 0};
  gone_ = gone_ || poll(&exit, 1, 0) > 0;
  if (gone_) wake();
}

bool Process::is_owners(uint32_t tid) const {
  return os::has_thread(pid(), tid) &&
         (owner().uid == 0 || os::who_may_inspect(tid) == owner().uid);
}

// The kernel has ended its events by then, with a record as if its thread had exited.
void Process::end_if_closed() {
  if (!std::exchange(may_be_closed_, false) || owner().uid == 0) return;
  // In a launched container, processes may be other users' all along.
  const auto user = os::who_may_inspect(pid());
  if (is_launched() ? user != 0U : user == owner().uid) return;
  // One that exits is root's too. Asked in this order, it cannot pass for a closed one.
  const auto stat = os::task_stat(pid(), pid());
  closed_ = stat && !stat->exiting;
  gone_ = gone_ || closed_;
}

bool Process::add_names(size_t units) {
  if (!no_names_.empty()) return false;
  const Result<> added = account().add(Resource::kOpNames, units);
  if (!added) no_names_ = added.error().message;
  return added.has_value();
}

void Process::start(uint64_t now, bool from_exec) {
  started_ = true;
  if (gone_ || plan_->is_off()) return;
  if (!from_exec && !knows_code_ && plan_->no_records.empty()) code_.read_maps(0);
  profile_.catch_up(now);
  profile_before_ = profile_.totals();
  if (auto totals = collectors::Totals::open(services_.opener, pid(), from_exec);
      totals && is_owners(pid())) {
    totals_ = std::move(*totals);
  }
  for (const uint32_t tid : os::threads_of(pid())) {
    if (const auto stat = os::task_stat(pid(), tid); stat && tid != pid()) {
      thread_list_[tid].name = stat->name;
    }
    open_counters(tid, false, from_exec);
  }
}

void Process::find_running_threads() {
  if (!totals_ || !plan_->no_records.empty()) return;
  const uint64_t before = os::now_ns();
  for (const uint32_t tid : totals_->threads_on_cpu()) {
    profile_.timeline().daemon_stream().push({before, tid, InputKind::kSwitchIn});
  }
}

void Process::inherit_code(const Process& parent) {
  code_.inherit(parent.code_, start_ns_);
  knows_code_ = true;
}

uint64_t Process::stop_counters() {
  if (!plan_->groups.groups.empty()) {
    counters_.disable_all();
    rings_.retire_all();
  } else {
    rings_.drain();
  }
  const uint64_t now = os::now_ns();
  counters_.hand_over_all(now);
  read_counters();
  return now;
}

void Process::change_plan(std::shared_ptr<const Plan> plan, uint64_t stopped_ns) {
  profile_.catch_up(stopped_ns);
  profile::EventMask fresh = places_of(plan->options.events, plan->options.events);
  fresh &= ~places_of(plan_->options.events, plan->options.events);
  const profile::Counts totals = profile_.totals();
  profile::for_each_event(fresh, [&](size_t event) {
    profile_before_[event] = totals[event];
    totals_before_[event] = last_totals_;
  });
  plan_ = std::move(plan);
  profile_.configure(plan_->layout, plan_->options.follow_workers, fresh);
  counters_.set_plan(*plan_, fresh);
  has_skipped_ = has_skipped_ || plan_->options.every > 1;
  if (Session* session = rings_.session()) session->set_every(plan_->options.every);
  // A thread that marks is sampled too, until it comes for its counters.
  for (const uint32_t tid : os::threads_of(pid())) open_counters(tid, false, false);
  if (plan_->options.mode == Mode::kExact && !plan_->groups.groups.empty()) rings_.retire_all();
  read_counters();
}

void Process::open_counters(uint32_t tid, bool marks, bool from_exec) {
  if (plan_->groups.groups.empty()) return;
  const auto opened = counters_.open(tid, marks, from_exec, [&] { return is_owners(tid); });
  if (opened) {
    thread_list_[tid].left_out.clear();
    no_groups_.clear();
  } else if (opened.error().code != ESRCH) {
    thread_list_[tid].left_out = opened.error().message;
    if (!no_groups_.empty()) no_groups_ = opened.error().message;
  }
}

Result<os::Fd> Process::open_session(std::shared_ptr<Session>& session) {
  has_markers_ = true;
  if (plan_->is_off()) return fail("counting is off");
  quota_.update(os::now_ns());
  auto memory = rings_.open_session(session);
  if (!memory) return memory;
  session->set_every(plan_->options.every);
  if (const auto stat = os::task_stat(pid(), pid())) setup_.name = stat->name;
  if (std::string cgroup = os::cgroup_of(pid()); !cgroup.empty()) cgroup_ = std::move(cgroup);
  return memory;
}

Result<Process::Grant> Process::attach_thread(const opstat_hello& hello, uid_t peer,
                                              const std::shared_ptr<Session>& session) {
  const auto tid = os::find_thread(pid(), hello.tid);
  if (!tid || finished_ns_ || !rings_.broken().empty()) return fail("it is not to be counted");
  if (rings_.size() >= kMostThreads && !rings_.has(*tid)) {
    return fail("opstat follows at most {} threads of a process at once", kMostThreads);
  }
  thread_list_[*tid].marks = true;
  thread_list_[*tid].left_out.clear();
  // The link may have outlived a set-uid exec, in another process's hands.
  const auto may_read = [&] {
    return !plan_->options.keeps_counters && (peer == 0 || os::who_may_inspect(*tid) == peer);
  };
  open_counters(*tid, may_read(), false);
  if (!plan_->groups.groups.empty() && !is_owners(*tid))
    thread_list_[*tid].left_out = "the process is closed to the user who started counting it";
  profile_.expect_markers(*tid);
  size_t bytes = rings_.bytes_of(*tid);
  if (!bytes) bytes = first_ring_bytes(account(), rings_given_++, setup_.launched);
  Grant grant{{}, bytes, may_read() ? counters_.fds(*tid) : std::vector<int>()};
  auto ring = rings_.add({*tid, grant.ring_bytes, grant.counters.empty() ? nullptr : &plan_->groups,
                          hello.iterations != 0},
                         session);
  if (!ring) return fail(ring.error());
  grant.ring = std::move(*ring);
  // With no records of exits, threads that come and go fast would pile up between two scans.
  must_rescan_ = must_rescan_ || (!plan_->no_records.empty() && rings_given_ % 256 == 0);
  return grant;
}

void Process::note_ringless(uint32_t own_tid, const std::string& why) {
  // If it has ended since, only a thread of the same pid namespace can still be told by its id.
  const uint32_t tid = os::find_thread(pid(), own_tid).value_or(own_tid);
  ThreadFacts& facts = thread_list_[tid];
  if (finished_ns_ || thread_list_.size() >= ThreadList::kMostListed) return;
  facts.marks = true;
  facts.left_out = why;
  profile_.expect_markers(tid);
  rings_.add_ringless(tid);
  must_rescan_ = true;
}

void Process::set_parked(bool parked) {
  if (Session* session = rings_.session()) session->set_parked(parked);
}

void Process::add_record(uint32_t cpu, const collectors::Record& record) {
  const Input& input = record.input;
  if (record.mapped) return code_.add(input.time, *record.mapped, record.name);
  profile::Timeline::Stream& stream = profile_.timeline().cpu_stream(cpu);
  if (input.kind == InputKind::kExec) {
    (input.tid == pid() ? setup_.name : thread_list_[input.tid].name) = os::valid_utf8(record.name);
    if (record.only_name) return;
    must_rescan_ = true;  // the thread that called exec has taken the process's id
  } else if (input.kind == InputKind::kThreadStart) {
    thread_list_[input.tid];
    new_threads_.push_back(input.tid);
  } else if (input.kind == InputKind::kThreadExit) {
    may_be_closed_ = may_be_closed_ || input.tid == pid();
    return end_thread(input, stream);
  }
  stream.push(input);

  if (input.kind != InputKind::kLossEnd) return;
  lost_records_ = must_rescan_ = may_be_closed_ = true;
  code_.read_maps(input.time);
  for (const uint32_t tid : os::threads_of(pid())) {
    new_threads_.push_back(tid);
    if (const auto stat = os::task_stat(pid(), tid); stat && stat->state == 'R') {
      stream.push({input.time, tid, InputKind::kMaybeRunning});
    }
  }
}

void Process::end_thread(Input exit, profile::Timeline::Stream& stream) {
  rings_.remove(exit.tid);
  const std::optional<profile::Reading> last = counters_.end_thread(exit.tid, exit.time);
  stream.push(exit, last ? &*last : nullptr);
}

std::set<uint32_t> Process::followed_threads() const {
  const std::vector<uint32_t> counted = counters_.threads();
  std::set<uint32_t> tids(counted.begin(), counted.end());
  for (const uint32_t tid : rings_.threads()) tids.insert(tid);
  return tids;
}

void Process::rescan_threads() {
  must_rescan_ = false;
  rescanned_ns_ = os::now_ns();
  for (const uint32_t tid : followed_threads()) {
    if (os::has_thread(pid(), tid)) continue;
    end_thread({os::now_ns(), tid, InputKind::kThreadExit}, profile_.timeline().daemon_stream());
  }
}

// They take up to a second to come for a ring without readings. Until then theirs are ignored.
void Process::sample_grown_threads() {
  for (const uint32_t tid : counters_.stop_grown_threads()) {
    rings_.retire(tid);
    counters_.hand_over(tid, os::now_ns());
    open_counters(tid, false, false);
  }
}

double Process::collect(uint64_t now) {
  counters_.set_watched(is_launched() || profile_.is_watched());
  sample_grown_threads();
  for (const uint32_t tid : std::exchange(new_threads_, {})) {
    if (started_) open_counters(tid, false, false);
  }
  if (must_rescan_ || (!plan_->no_records.empty() && os::now_ns() > rescanned_ns_ + os::kSecond)) {
    rescan_threads();
    may_be_closed_ = may_be_closed_ || !plan_->no_records.empty();
  }
  end_if_closed();
  if (has_markers_) quota_.update_if_due(os::now_ns());
  code_.advance(profile::minus_or_zero(profile_.last_input_ns(), os::kSecond));
  code_.look_for_perf_map(now);
  const double fullest = counters_.drain();
  return std::max(fullest, rings_.drain(now));
}

void Process::finish(uint64_t now) {
  collect(now);
  if (has_markers_) quota_.update(os::now_ns());
  profile_.catch_up(now);
  // An exit record says better when it ended than the moment at which we noticed.
  finished_ns_ =
      gone_ && plan_->no_records.empty() && !lost_records_ ? profile_.last_input_ns() : now;
  for (const uint32_t tid : followed_threads()) {
    end_thread({now, tid, InputKind::kThreadExit}, profile_.timeline().daemon_stream());
  }
  rings_.drain();
  profile_.finish();
  flight_recorder_.finish();
  code_.finish();
  read_counters();
  totals_.reset();
  rings_.close();
  exit_watch_.reset();
  pidfd_.reset();
  setup_.lease.reset();
}

void Process::read_counters() {
  const profile::EventLayout& layout = plan_->layout;
  last_groups_ = counters_.read();
  profile::Counts counters = last_groups_.values;
  if (totals_) last_totals_ = totals_->read();
  for (size_t event = 0; event < layout.count; ++event) {
    const collectors::EventCode& code = plan_->options.events[event].code;
    const collectors::Totals::Values& before = totals_before_[event];
    const uint64_t in_totals =
        code.is_task_clock()    ? profile::minus_or_zero(last_totals_.cpu_ns, before.cpu_ns)
        : code.is_page_faults() ? profile::minus_or_zero(last_totals_.faults, before.faults)
                                : 0;
    counters[event] = profile_before_[event] + std::max(counters[event], in_totals);
  }
  profile_.set_counters(counters, last_groups_.of_marking_threads);
  profile_.set_throttled(last_groups_.sampled.throttled);
}

}  // namespace opstat::daemon
