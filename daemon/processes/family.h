#pragma once

#include "collectors/perf/tracer.h"
#include "daemon/processes/process.h"
#include "profile/report/caveat.h"

namespace opstat::daemon {

// The processes that share counting options and the kernel's records: a launched command with its
// children, or one process that connected by itself.
//
// It drains them in rounds. A round moves all that happened before its start into the profiles, and
// takes as many steps as it needs. Whoever wants the profiles to be current leaves a task, which is
// run at the end of the next round.
class Family {
 public:
  struct Root {
    uint32_t pid = 0;
    Identity owner;
    Account* account = nullptr;
    bool launched = false;  // it has yet to exec
    std::string name{};     // empty for the one in /proc
    bool visited = false;   // it is counted only because a viewer asked for it
  };
  // Of the kernel's rings: for each CPU, or for each of the first threads.
  struct RingBytes {
    size_t of_cpu = 0;
    size_t of_thread = 0;
  };
  using Listener = std::function<void(const std::shared_ptr<Process>&)>;

  // `on_process` hears of each member as it joins.
  Family(Services services, const CountingOptions& options,
         const std::vector<ViewerOptions>& all_wanted, Root root, Lease of_root,
         RingBytes ring_bytes, Listener on_process);

  // In the place of the earlier ones. It is for a task, and not for a launched family.
  bool would_change(const std::vector<ViewerOptions>& all_wanted) const;
  Result<> set_viewer_options(const std::vector<ViewerOptions>& all_wanted);

  const Root& root() const { return root_; }

  // The root first, then in the order in which they joined.
  const std::vector<std::shared_ptr<Process>>& members() const { return members_; }
  // On the members that were too many to keep or to count.
  std::vector<profile::Caveat> caveats() const;

  std::shared_ptr<Process> find_living(uint32_t pid) const;
  bool has_living(const Process& process) const;
  // For a descendant that no record has told of.
  Result<std::shared_ptr<Process>> adopt(uint32_t pid);

  // Hands out the kernel's records so far, and so learns of threads and processes.
  void collect_records();
  // Runs the task when every profile is current, and the counters have just been read.
  void when_current(std::function<void()> task);
  // The time that they are current to, in a task.
  uint64_t current_ns() const { return closed_ ? os::now_ns() : current_ns_; }

  // Whether a viewer is waiting for one of its rounds.
  bool is_awaited() const;
  // When it has a step to take.
  uint64_t due_ns(uint64_t now) const;
  void take_step();
  uint64_t last_step_ns() const { return last_step_ns_; }

  // Its next round stops the counting, and makes every profile final. That of its root does too.
  void close() { is_closing_ = true; }
  bool is_closing() const { return is_closing_; }
  bool closed() const { return closed_; }

 private:
  struct Round {
    uint64_t now = 0;
    std::deque<std::function<void()>> tasks{};
    bool closes = false;
    // Only those that were gone before the round have all their records in it.
    std::set<const Process*> gone{};
    std::optional<collectors::Tracer::Pass> records = collectors::Tracer::Pass{};
    std::deque<std::shared_ptr<Process>> left{};
    bool has_collected = false;  // the first of those
  };

  std::shared_ptr<Process> add(uint32_t pid, Lease lease, std::string name, uint64_t start_ns);
  void begin_round();
  // These return false if the deadline has stopped them.
  bool continue_round(os::Deadline deadline);
  bool drain(const std::shared_ptr<Process>& process, os::Deadline deadline);
  bool drain_records(collectors::Tracer::Pass& pass, os::Deadline deadline,
                     uint64_t until = UINT64_MAX);
  void end_round();
  void start(Process& process, uint64_t now);
  void look_for_children();
  void for_each_living(const std::function<void(Process&)>& visit) const;
  collectors::TraceOptions trace_options(const CountingOptions& options) const;
  Result<std::shared_ptr<collectors::Tracer>> open_tracer(const CountingOptions& options) const;
  void use_tracer(std::shared_ptr<collectors::Tracer> tracer);
  bool is_by_thread() const { return tracer_ && tracer_->is_by_thread(); }
  void tell_of_thinning(Process& process, uint64_t time) const;
  void route(uint32_t ring, const collectors::Record& record);
  void forget_some();

  Services services_;
  Root root_;
  Listener on_process_;
  CountingOptions own_options_;
  CountingOptions options_;  // with the viewers'
  RingBytes ring_bytes_;
  std::shared_ptr<const Plan> plan_;
  std::shared_ptr<collectors::Tracer> tracer_;
  uint64_t traced_since_ = 0;  // an earlier tracer has told of all before
  std::vector<std::shared_ptr<Process>> members_;
  std::map<uint32_t, std::shared_ptr<Process>> living_;
  std::map<uint32_t, uint64_t> ended_ns_;  // lately: records may trail a process's end
  std::set<uint32_t> refused_;             // living children that are not counted
  std::optional<std::string> no_room_;     // why not
  size_t forgotten_ = 0;
  profile::Counts forgotten_totals_;
  std::shared_ptr<Pace> pace_ = std::make_shared<Pace>();
  std::optional<Round> round_;
  std::deque<std::function<void()>> tasks_;  // for the next round
  uint64_t current_ns_ = 0;
  uint64_t last_step_ns_ = 0;
  std::vector<uint32_t> unsearched_;  // children whose own children may be unknown
  uint64_t polled_ns_ = 0;            // for children, where no records tell of them
  bool has_brief_children_ = false;   // of which the part before their records matters
  bool is_closing_ = false;
  bool closed_ = false;
};

}  // namespace opstat::daemon
