#pragma once

#include <list>

#include "daemon/processes/family.h"

namespace opstat::daemon {

using Processes = std::vector<std::shared_ptr<Process>>;

// Every process that is being counted, and those that ended lately.
class Registry {
 public:
  Registry(Services services, CountingOptions defaults)
      : services_(std::move(services)), defaults_(std::move(defaults)) {}

  // They hear of each process as counting it begins, and just before it is forgotten.
  void set_listener(Family::Listener listener) { listener_ = std::move(listener); }
  void set_on_forget(Family::Listener on_forget) { on_forget_ = std::move(on_forget); }

  const CountingOptions& defaults() const { return defaults_; }
  // Programs that are neither launched nor watched are forgotten, and so come anew.
  void set_defaults(CountingOptions defaults);

  // The process behind a marker connection: in the family that launched it, or in a new one.
  Result<std::shared_ptr<Process>> admit(uint32_t pid, const Identity& peer, Account& account);
  // The family lasts until its root ends or it is closed.
  Result<std::shared_ptr<Family>> add_family(Family::Root root, const CountingOptions& options);
  void forget(Family& family);

  // A viewer's options hold for the processes that it controls: with a pid that one, which is
  // counted meanwhile if it was not. Launched ones keep their options. Those that are being counted
  // take a new viewer's only when apply_viewer_options() is called, in a task of their family.
  Result<> add_viewer(profile::ViewerId viewer, const Caller& caller, uint32_t pid,
                      ViewerOptions wanted);
  void remove_viewer(profile::ViewerId viewer);
  bool has_old_options(const Family& family) const;
  Result<> apply_viewer_options(Family& family) const;

  // Has families take steps for about one step's time, and tidies up. Returns the milliseconds
  // until it should run again, or -1.
  int run_due();

  // Those that the caller sees, running or ended, the oldest first. A pid of 0 is any.
  Processes find(const Caller& caller, uint32_t pid);
  // None once it has finished.
  std::shared_ptr<Family> family_of(const Process& process) const;
  // Runs the task once the process is current, with the time that it is current to.
  void when_current(const Process& process, std::function<void(uint64_t now)> task) const;

  const Services& services() const { return services_; }
  const std::list<std::shared_ptr<Process>>& processes() const { return processes_; }

 private:
  struct Viewer {
    bool covers(const Family::Root& root) const {
      return (pid == 0 || pid == root.pid) && caller.controls(root.owner);
    }

    Caller caller;
    uint32_t pid = 0;
    ViewerOptions wanted;
  };

  std::vector<ViewerOptions> viewer_options_for(const Family::Root& root) const;
  Result<> visit(const Caller& caller, uint32_t pid);
  Result<std::shared_ptr<Process>> find_in_families(uint32_t pid, const Identity& peer,
                                                    const Identity& owner, const Account& account);
  Family::RingBytes kernel_ring_bytes(const Family::Root& root) const;
  void forget_ended(uint64_t now);

  Services services_;
  CountingOptions defaults_;
  Family::Listener listener_ = [](const auto&) {};
  Family::Listener on_forget_ = [](const auto&) {};
  std::list<std::shared_ptr<Family>> families_;  // newest first: a run inside a run has the markers
  std::list<std::shared_ptr<Process>> processes_;
  std::map<profile::ViewerId, Viewer> viewers_;
  uint64_t next_tidying_ns_ = 0;
};

}  // namespace opstat::daemon
