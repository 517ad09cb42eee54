#pragma once

#include "collectors/perf/tracer.h"
#include "daemon/processes/process.h"
#include "profile/report/caveat.h"

namespace opstat::daemon {

// The processes that share counting options and the kernel's records: a launched command with its
// children, or one process that connected by itself.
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
  using Listener = std::function<void(const std::shared_ptr<Process>&)>;

  // `on_process` hears of each member as it joins.
  Family(Services services, const CountingOptions& options,
         const std::vector<ViewerOptions>& all_wanted, Root root, Lease of_root, size_t ring_bytes,
         Listener on_process);

  // In the place of the earlier ones. It is not for a launched family.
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

  // Moves all that has happened before `now` into the profiles, and finishes the processes that
  // have ended. The family closes with its root.
  void collect(uint64_t now);
  // The same if it is time to, and its user may have a time slice. Returns when to ask again.
  uint64_t collect_if_due(uint64_t now);
  // Makes every profile current, for a report, and returns the time that they are current to.
  uint64_t catch_up();

  // Stops counting, and makes every profile final.
  void close();
  bool closed() const { return closed_; }

 private:
  std::shared_ptr<Process> add(uint32_t pid, Lease lease, std::string name, uint64_t start_ns);
  void drain(uint64_t now);
  void for_each_living(const std::function<void(Process&)>& visit) const;
  collectors::Tracer::Options tracer_options(const CountingOptions& options) const;
  void use_tracer(collectors::Tracer tracer);
  void tell_of_thinning(Process& process, uint64_t time) const;
  void route(uint32_t cpu, const collectors::Record& record);
  double collect_records(uint64_t until = UINT64_MAX);
  void forget_some();

  Services services_;
  Root root_;
  Listener on_process_;
  CountingOptions own_options_;
  CountingOptions options_;  // with the viewers'
  size_t ring_bytes_;
  std::shared_ptr<const Plan> plan_;
  std::optional<collectors::Tracer> tracer_;
  uint64_t traced_since_ = 0;  // an earlier tracer has told of all before
  std::vector<EventLoop::Watch> watches_;
  std::vector<std::shared_ptr<Process>> members_;
  std::map<uint32_t, std::shared_ptr<Process>> living_;
  std::map<uint32_t, uint64_t> ended_ns_;  // lately: records may trail a process's end
  std::set<uint32_t> refused_;             // living children that are not counted
  std::optional<std::string> no_room_;     // why not
  size_t forgotten_ = 0;
  profile::Counts forgotten_totals_;
  std::shared_ptr<Pace> pace_ = std::make_shared<Pace>();
  double fullest_ = 0;  // of its rings, since it was last due
  bool closed_ = false;
};

}  // namespace opstat::daemon
