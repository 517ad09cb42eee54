#include "daemon/attach/process.h"

#include <poll.h>

#include "daemon/log.h"
#include "os/clock.h"
#include "os/procfs.h"
#include "os/text.h"

namespace opstat::daemon {
namespace {

using profile::Input;
using profile::InputKind;

constexpr size_t kMostThreads = 8192;

}  // namespace

Process::Process(Services services, std::shared_ptr<const Plan> plan, Identity identity,
                 uint64_t start_ns)
    : services_(services),
      plan_(std::move(plan)),
      identity_(std::move(identity)),
      start_ns_(start_ns),
      profile_(plan_->layout, plan_->options.follow_workers, start_ns),
      counters_(*plan_, services_.opener, services_.loop, profile_.timeline()) {
  auto pidfd = os::open_pidfd(pid());
  const auto stat = os::task_stat(pid(), pid());
  if (stat && identity_.name.empty()) identity_.name = stat->name;
  constexpr uint64_t kNsPerTick = 10 * os::kMillisecond;
  id_ = fmt::format("{}-{}", pid(), stat ? stat->start_ticks : start_ns / kNsPerTick);
  gone_ = !pidfd;
  if (gone_) return;
  pidfd_ = std::move(*pidfd);
  exit_watch_ = services_.loop.watch(pidfd_.get(), EventLoop::Trigger::kOnChange,
                                     [this] { check_if_gone(); });
}

void Process::check_if_gone() {
  pollfd exit{pidfd_.get(), POLLIN, 0};
  gone_ = gone_ || poll(&exit, 1, 0) > 0;
}

// The broker opens any thread's events, so this is asked after each open and before any use.
bool Process::is_owners(uint32_t tid) const {
  return os::has_thread(pid(), tid) && (owner() == 0 || os::user_of(tid) == owner());
}

void Process::start(uint64_t now, bool from_exec) {
  started_ = true;
  if (gone_ || plan_->options.off) return;
  profile_.catch_up(now);
  before_totals_ = profile_.totals();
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
  if (plan_->options.off) return fail("counting is off");
  if (!broke_protocol_.empty()) return fail("it has broken the protocol");
  auto memory = os::SharedMemory::create("opstat-session", Session::kBytes);
  if (!memory) return fail(memory.error());
  collect();  // what is left of an earlier session
  if (const auto stat = os::task_stat(pid(), pid())) identity_.name = stat->name;
  session = session_ = std::make_shared<Session>(std::move(memory->mapping), profile_.names());
  return std::move(memory->fd);
}

// The first threads to mark tend to be the busy ones. A launched command is one of few.
size_t Process::next_ring_bytes() {
  const size_t earlier = rings_given_++;
  if (identity_.launched && earlier < 2) return size_t{4} << 20;
  return earlier < (identity_.launched ? 32 : 2) ? size_t{1} << 20 : size_t{128} << 10;
}

Result<Process::Grant> Process::attach_thread(const opstat_hello& hello,
                                              const std::shared_ptr<Session>& session) {
  const auto tid = os::find_thread(pid(), hello.tid);
  if (!tid || finished_ns_ || !broke_protocol_.empty()) return fail("it is not to be counted");
  if (rings_.size() >= kMostThreads && !rings_.contains(*tid)) {
    return fail("opstat follows at most {} threads of a process at once", kMostThreads);
  }
  Grant grant{{}, next_ring_bytes(), {}};
  auto memory = os::SharedMemory::create("opstat-ring", RingReader::memory_bytes(grant.ring_bytes));
  if (!memory) return fail(memory.error());
  grant.ring = std::move(memory->fd);

  thread_list_[*tid].marks = true;
  thread_list_[*tid].left_out.clear();
  open_counters(*tid, true, false);
  profile_.expect_markers(*tid);
  std::optional<RingReader>& ring = rings_[*tid];
  drain(*tid, ring);
  grant.counters = counters_.fds(*tid);
  ring.emplace(std::move(memory->mapping), session,
               RingReader::Setup{*tid, grant.counters.empty() ? nullptr : &plan_->groups,
                                 hello.iterations != 0});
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
  profile_.timeline().thread_stream(tid).push({0, tid, InputKind::kGap});
  rings_[tid];
  must_rescan_ = true;
}

void Process::set_parked(bool parked) {
  if (session_) session_->set_parked(parked);
}

void Process::add_record(uint32_t cpu, const collectors::Record& record) {
  const Input& input = record.input;
  profile::Timeline::Stream& stream = profile_.timeline().cpu_stream(cpu);
  if (input.kind == InputKind::kExec) {
    (input.tid == pid() ? identity_.name : thread_list_[input.tid].name) =
        os::valid_utf8(record.name);
    if (record.only_name) return;
    must_rescan_ = true;  // the thread that called exec has taken the process's id
  } else if (input.kind == InputKind::kThreadStart) {
    thread_list_[input.tid];
    new_threads_.push_back(input.tid);
  } else if (input.kind == InputKind::kThreadExit) {
    return end_thread(input, stream);
  }
  stream.push(input);

  if (input.kind != InputKind::kLossEnd) return;
  lost_records_ = must_rescan_ = true;
  for (const uint32_t tid : os::threads_of(pid())) {
    new_threads_.push_back(tid);
    if (const auto stat = os::task_stat(pid(), tid); stat && stat->state == 'R') {
      stream.push({input.time, tid, InputKind::kMaybeRunning});
    }
  }
}

void Process::end_thread(Input exit, profile::Timeline::Stream& stream) {
  if (auto ended = rings_.extract(exit.tid)) drain(exit.tid, ended.mapped());
  const std::optional<profile::Reading> last = counters_.close(exit.tid, exit.time);
  stream.push(exit, last ? &*last : nullptr);
}

std::set<uint32_t> Process::followed_threads() const {
  const std::vector<uint32_t> counted = counters_.threads();
  std::set<uint32_t> tids(counted.begin(), counted.end());
  for (const auto& [tid, ring] : rings_) tids.insert(tid);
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

double Process::drain(uint32_t tid, std::optional<RingReader>& ring) {
  if (!ring || !broke_protocol_.empty()) return 0;
  const auto drained = ring->drain(services_.clock, profile_.timeline());
  if (!drained) {
    drop_client(drained.error());
    return 0;
  }
  if (drained->lost_calls) profile_.add_lost_calls(drained->lost_calls);
  if (drained->markers) thread_list_[tid].read_by = ring->read_by();
  return drained->fullness;
}

void Process::drop_client(const Error& error) {
  broke_protocol_ = error.message;
  log::warn(fmt::format("process {} is no longer heard: {}", pid(), error.message));
  for (const auto& [tid, ring] : rings_) {
    if (ring) profile_.timeline().thread_stream(tid).push({0, tid, InputKind::kGap});
  }
}

double Process::collect() {
  for (const uint32_t tid : std::exchange(new_threads_, {})) {
    if (started_) open_counters(tid, false, false);
  }
  if (must_rescan_ || (!plan_->no_records.empty() && os::now_ns() > rescanned_ns_ + os::kSecond)) {
    rescan_threads();
  }
  double fullest = counters_.drain();
  for (auto& [tid, ring] : rings_) fullest = std::max(fullest, drain(tid, ring));
  if (session_ && broke_protocol_.empty()) {
    if (const auto read = session_->read_catalog(); !read) drop_client(read.error());
    if (const uint64_t lost = session_->take_lost_calls()) profile_.add_lost_calls(lost);
    catalog_overflowed_ = session_->catalog_overflowed();
  }
  return fullest;
}

void Process::finish(uint64_t now) {
  collect();
  profile_.catch_up(now);
  // An exit record says better when it ended than the moment at which we noticed.
  finished_ns_ =
      gone_ && plan_->no_records.empty() && !lost_records_ ? profile_.last_input_ns() : now;
  for (const uint32_t tid : followed_threads()) {
    end_thread({now, tid, InputKind::kThreadExit}, profile_.timeline().daemon_stream());
  }
  profile_.finish();
  read_counters();
  totals_.reset();
  session_.reset();
  exit_watch_.reset();
  pidfd_.reset();
}

void Process::read_counters() {
  const profile::EventLayout& layout = plan_->layout;
  last_groups_ = counters_.read();
  profile::Counts counters = last_groups_.values;
  if (totals_) last_totals_ = totals_->read();
  for (size_t event = 0; event < layout.count; ++event) {
    const collectors::EventCode& code = plan_->options.events[event].code;
    if (!code.is_page_faults() && !code.is_task_clock()) continue;
    const uint64_t since = code.is_task_clock() ? last_totals_.cpu_ns : last_totals_.faults;
    counters[event] = std::max(counters[event], before_totals_[event] + since);
  }
  profile_.set_counters(counters, last_groups_.of_marking_threads);
}

}  // namespace opstat::daemon
