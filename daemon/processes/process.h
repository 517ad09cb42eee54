// One counted process, from when the daemon hears of it until it is forgotten.
//
// It owns a profile, and the sources that feed it: the kernel's records or else accounts, the
// threads' groups and the markers' rings. Its own work is to run them in the right order when the
// process starts, is drained, is counted in another way, or ends. process_description.h makes its
// reports.
#pragma once

#include "collectors/perf/record.h"
#include "daemon/counters/account_source.h"
#include "daemon/counters/record_source.h"
#include "daemon/processes/pods.h"
#include "daemon/processes/quota_watch.h"
#include "daemon/processes/services.h"
#include "daemon/processes/thread_tracker.h"

namespace opstat::daemon {

class Process {
 public:
  struct Setup {
    uint32_t pid = 0;
    Identity owner;
    Account* account = nullptr;
    Lease lease;
    bool launched = false;
    bool root = false;      // of its family
    std::string name;       // if it is known better than from /proc
    size_t own_events = 0;  // the first of the plan's; the others are viewers'
  };
  // What has kept it from being counted in full, apart from what its sources say.
  struct Limits {
    bool closed_to_user = false;  // by a set-uid exec
    Result<> names;               // whether its user may have more
    Result<> rows;
    bool has_skipped = false;  // inferences, for --every
    bool was_missed = false;   // it had ended before the daemon came to it
  };

  Process(Services services, std::shared_ptr<const Plan> plan, std::shared_ptr<Pace> pace,
          Setup setup, uint64_t start_ns);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  const auto& record_prices() const { return services_.record_prices; }
  uint32_t pid() const { return setup_.pid; }
  // The pid and the start time, which stay unique when a pid is reused.
  const std::string& id() const { return id_; }
  const std::string& name() const { return setup_.name; }
  uint32_t own_pid() const { return own_pid_; }
  uint32_t parent_pid() const { return parent_pid_; }
  const std::string& cgroup() const { return cgroup_; }
  // Each call looks for it again, until it is found or the process has ended.
  const std::optional<Pod>& pod();
  // It is in a container so new that the kubelet may not have named that yet.
  bool awaits_pod(uint64_t now);
  const Identity& owner() const { return setup_.owner; }
  bool is_owners(uint32_t tid) const { return target_.is_owners(tid); }
  Account& account() const { return *setup_.account; }
  bool is_of_family_of(const Process& other) const { return pace_ == other.pace_; }
  bool is_root() const { return setup_.root; }
  bool is_launched() const { return setup_.launched; }
  size_t own_events() const { return setup_.own_events; }
  const Plan& plan() const { return *target_.plan; }
  bool is_linked() const { return rings_.has_open_session(); }
  bool has_markers() const { return target_.has_markers; }
  const Limits& limits() const { return limits_; }
  bool was_held_back() const { return pace_->was_held_back(); }

  profile::Profile& profile() { return profile_; }
  FlightRecorder& flight_recorder() { return flight_recorder_; }
  collectors::AddressSpace& code() { return code_; }
  QuotaWatch& quota() { return quota_; }
  const ThreadList& threads() const { return target_.threads; }
  const RecordSource& records() const { return records_; }
  const ThreadFollower& follower() const { return follower_; }
  const GroupSource& groups() const { return groups_; }
  const std::array<CountSource*, 4>& sources() const { return sources_; }

  uint64_t start_ns() const { return start_ns_; }
  bool started() const { return started_; }
  // Nothing more will come of it but what is in the rings.
  bool gone() const { return gone_; }
  // Since when its profile is final.
  std::optional<uint64_t> finished_ns() const { return finished_ns_; }

  // Opens its own counters. Its records up to `now` must have been added.
  void start(uint64_t now, bool from_exec, collectors::Tracer* tracer);
  // For a process that was running when these records began.
  void use_tracer(collectors::Tracer* tracer);
  void find_running_threads() {
    if (!follower_.is_active()) records_.find_running_threads();
  }
  void check_if_gone();
  // For one whose fork a record has told of. Otherwise its code is found in /proc.
  void inherit_code(const Process& parent);

  // To count in another way: first this, then its records up to the time that it returns are added,
  // then the second.
  uint64_t stop_counters();
  void change_plan(std::shared_ptr<const Plan> next, uint64_t stopped_ns);

  // It has just been found, and the events of the threads that it had are still being opened.
  bool is_attaching(uint64_t now) const {
    return now < start_ns_ + 200 * os::kMillisecond && !gone_ && !is_launched() &&
           threads_.has_threads_to_open();
  }
  // The handshakes. A session lasts as long as the program's link does.
  Result<RingSet::Grant> open_session(const opstat_hello& hello, std::shared_ptr<Session>& session);
  void close_session(const Session* session) { rings_.close_session(session); }
  Result<ThreadTracker::Grant> attach_thread(const opstat_hello& hello, uid_t peer,
                                             const std::shared_ptr<Session>& session);
  void note_ringless(uint32_t own_tid, const std::string& why);
  void set_parked(bool parked);
  void wake() { pace_->wake(); }

  // Each round of draining calls these in turn, once its family has chosen a time `now`.
  void before_records() { follower_.probe(); }
  void add_record(uint32_t ring, const collectors::Record& record);
  // Follows up on the records, which must be there up to `now`, and drains the sources. Returns
  // false if the deadline has stopped it, and is then to be called again with the same time.
  bool collect(uint64_t now, os::Deadline deadline);
  // After the last collect(), and when its profile has caught up.
  void finish(uint64_t now);

  // Gives the profile the sources' totals. A report needs them from just before it catches up.
  void read_counters();

 private:
  void end_if_closed();
  bool add_names(size_t units);
  void follow_up(uint64_t now, os::Deadline deadline);
  void instruct_program() const;

  Services services_;
  std::shared_ptr<Pace> pace_;  // its family's
  Setup setup_;
  std::string id_;
  uint32_t own_pid_ = 0;
  uint32_t parent_pid_ = 0;
  std::string cgroup_;
  std::optional<Pod> pod_;
  Limits limits_;
  QuotaWatch quota_{pid()};  // only once it has markers

  uint64_t start_ns_;
  uint64_t planned_ns_ = start_ns_;  // since when it has been counted as it is now
  std::optional<uint64_t> finished_ns_;
  bool started_ = false;
  bool gone_ = false;
  bool may_be_closed_ = false;  // to its user
  os::Fd pidfd_;
  EventLoop::Watch exit_watch_;

  FlightRecorder flight_recorder_;
  std::shared_ptr<profile::Profile> kept_profile_;
  profile::Profile& profile_ = *kept_profile_;
  profile::Counts profile_before_;  // what each event's index held when its counting began
  collectors::AddressSpace code_;
  bool knows_code_ = false;

  Target target_;
  RecordSource records_{target_, services_.opener};
  GroupSource groups_{target_, services_.opener, services_.loop, *pace_};
  AccountSource accounts_{target_, *pace_, is_launched() && !is_root()};
  RingSet rings_{services_.clock, services_.background, account(), target_, *pace_};
  // The rings come last, since draining them attributes all that the others have brought.
  std::array<CountSource*, 4> sources_{&records_, &groups_, &accounts_, &rings_};
  std::optional<size_t> next_source_;  // in a collect() that is under way
  ThreadFollower follower_{target_, records_, *pace_};
  ThreadTracker threads_{target_,
                         groups_,
                         rings_,
                         follower_,
                         *pace_,
                         account(),
                         is_launched() || services_.is_private};
};

}  // namespace opstat::daemon
