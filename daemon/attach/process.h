// One counted process: its threads' rings and counters, and the profile that they feed.
#pragma once

#include <memory>
#include <optional>
#include <set>

#include "collectors/perf/record.h"
#include "collectors/perf/totals.h"
#include "collectors/symbols/naming.h"
#include "daemon/attach/counter_set.h"
#include "daemon/attach/flight_recorder.h"
#include "daemon/attach/quota_watch.h"
#include "daemon/attach/ring_set.h"
#include "daemon/event_loop.h"
#include "daemon/trust/identity.h"
#include "daemon/trust/turns.h"
#include "profile/profile.h"

namespace opstat::daemon {

// What every process is counted with.
struct Services {
  EventLoop& loop;
  collectors::EventOpener& opener;
  TickClock& clock;
  Accounts& accounts;
  Turns& turns;
  FlightBudget& flight_budget;
  collectors::Binaries& binaries;
  const FileOpener& open_file;  // for what is closed again at once
};

// What a report is to hold.
struct ReportOptions {
  profile::ViewerId viewer = profile::kWholeLife;
  bool brief = false;
  collectors::Naming* naming = nullptr;     // gets the sampled code; without it there is none
  std::vector<collectors::Event> events{};  // the viewer's, in the place of the process's own
};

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
  // What a thread gets in its welcome.
  struct Grant {
    os::Fd ring;
    size_t ring_bytes = 0;
    std::vector<int> counters;
  };

  Process(Services services, std::shared_ptr<const Plan> plan, std::shared_ptr<Pace> pace,
          Setup setup, uint64_t start_ns);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  uint32_t pid() const { return setup_.pid; }
  const Identity& owner() const { return setup_.owner; }
  Account& account() const { return *setup_.account; }
  bool is_root() const { return setup_.root; }
  const std::string& name() const { return setup_.name; }
  bool is_launched() const { return setup_.launched; }
  const Plan& plan() const { return *plan_; }
  profile::Profile& profile() { return profile_; }
  FlightRecorder& flight_recorder() { return flight_recorder_; }
  uint64_t start_ns() const { return start_ns_; }
  bool has_markers() const { return has_markers_; }
  bool started() const { return started_; }
  // Nothing more will come of it but what is in the rings.
  bool gone() const { return gone_; }
  // Since when its profile is final.
  std::optional<uint64_t> finished_ns() const { return finished_ns_; }

  // Opens its own counters. Its records up to `now` must have been added.
  void start(uint64_t now, bool from_exec);
  // For a process that was running already: notes which threads are on a CPU.
  void find_running_threads();
  void check_if_gone();
  // The broker opens any thread's events, so this is asked after each open and before any use.
  bool is_owners(uint32_t tid) const;

  // For one whose fork a record has told of. Otherwise its code is found in /proc.
  void inherit_code(const Process& parent);

  // To count in another way: first this, then its records up to the time that it returns are added,
  // then the second.
  uint64_t stop_counters();
  void change_plan(std::shared_ptr<const Plan> plan, uint64_t stopped_ns);

  // The handshakes. A session lasts as long as the program's link does.
  Result<os::Fd> open_session(std::shared_ptr<Session>& session);
  Result<Grant> attach_thread(const opstat_hello& hello, uid_t peer,
                              const std::shared_ptr<Session>& session);
  void note_ringless(uint32_t own_tid, const std::string& why);
  void set_parked(bool parked);
  void wake() { pace_->wake(); }

  void add_record(uint32_t cpu, const collectors::Record& record);
  // Follows up on the records, which must be there up to `now`, and drains the rings. Returns how
  // full the fullest was.
  double collect(uint64_t now);
  void finish(uint64_t now);

  // For a report, in one turn: first this, then the profile catches up to `now`, then the second.
  void read_counters();
  void report(const ReportOptions& options, uint64_t now, v1::Process& out);
  // The part of a report that its profile does not know.
  profile::Closing introduce(const ReportOptions& options, uint64_t now, v1::Process& out);
  void describe_quota(uint64_t from_ns, uint64_t until_ns, v1::Process& out);
  std::function<void(profile::CodeId, v1::Code&)> code_describer(collectors::Naming& naming);

 private:
  void open_counters(uint32_t tid, bool marks, bool from_exec);
  void end_thread(profile::Input exit, profile::Timeline::Stream& stream);
  std::set<uint32_t> followed_threads() const;
  void rescan_threads();
  void sample_grown_threads();
  void end_if_closed();
  bool add_names(size_t units);
  std::string why_unavailable(size_t event) const;
  profile::EventMask describe_events(profile::EventMask shown, v1::Process& out) const;
  void add_notes(const profile::Closing& closing, v1::Process& out) const;
  void add_sampling_notes(const profile::Closing& closing, v1::Process& out) const;
  std::string names_of(profile::EventMask events) const;
  void add_viewers_notes(const ReportOptions& options, v1::Process& out) const;

  Services services_;
  std::shared_ptr<const Plan> plan_;
  std::shared_ptr<Pace> pace_;  // its family's
  Setup setup_;
  std::string id_;
  std::string cgroup_;
  QuotaWatch quota_{pid()};  // only once it has markers
  uint64_t start_ns_;
  std::optional<uint64_t> finished_ns_;
  bool started_ = false;
  bool gone_ = false;
  os::Fd pidfd_;
  EventLoop::Watch exit_watch_;

  FlightRecorder flight_recorder_;
  profile::Profile profile_;
  collectors::AddressSpace code_;
  bool knows_code_ = false;
  bool has_markers_ = false;
  bool lost_records_ = false;
  bool may_be_closed_ = false;  // to its user, by a set-uid exec
  bool closed_ = false;
  std::string no_names_;      // why its user may have no more
  bool has_skipped_ = false;  // iterations, for --every

  ThreadList thread_list_;
  RingSet rings_;
  CounterSet counters_;
  std::vector<uint32_t> new_threads_;
  bool must_rescan_ = false;
  uint64_t rescanned_ns_ = 0;
  size_t rings_given_ = 0;

  std::optional<collectors::Totals> totals_;
  // For each event, when its counting began: what its place in the profile held, and totals_.
  profile::Counts profile_before_;
  std::array<collectors::Totals::Values, profile::kMaxEvents> totals_before_{};
  collectors::Totals::Values last_totals_;
  CounterSet::Sum last_groups_;
  std::string no_groups_ = "it ended before its counters could be opened";  // empty once one was
};

}  // namespace opstat::daemon
