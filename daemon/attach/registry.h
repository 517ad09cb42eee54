#pragma once

#include <list>

#include "daemon/attach/family.h"
#include "os/socket.h"

namespace opstat::daemon {

// Every process that is being counted, and those that ended lately.
class Registry {
 public:
  Registry(Services services, CountingOptions defaults)
      : services_(services), defaults_(std::move(defaults)) {}

  // Hears of each process as counting it begins.
  void set_listener(Family::Listener listener) { listener_ = std::move(listener); }

  // The process behind a marker connection: in the family that launched it, or in a new one.
  Result<std::shared_ptr<Process>> admit(const os::Peer& peer);
  // The family lasts until its root ends or it is closed.
  Result<std::shared_ptr<Family>> add_family(const Family::Root& root,
                                             const CountingOptions& options);

  // A viewer's wish holds for the processes that `user` owns or, for root, all: with a pid that
  // one, which is counted meanwhile if it was not. Launched ones keep their options.
  Result<> add_wish(profile::ViewerId viewer, uid_t user, uint32_t pid, Wish wish);
  void remove_wish(profile::ViewerId viewer);

  // Drains and attributes. Returns the milliseconds until it should run again, or -1.
  int pump();
  // The same out of turn, so that all threads and processes so far are known.
  void collect(uint64_t now);
  void collect(const Process& only_its_family);
  // Makes every profile current, for a report, and returns the time that they are current to.
  uint64_t catch_up();

  const Services& services() const { return services_; }

  // Oldest first.
  const std::list<std::shared_ptr<Process>>& processes() const { return processes_; }

 private:
  struct ViewersWish {
    uid_t user = 0;
    uint32_t pid = 0;
    Wish wish;
  };

  std::vector<Wish> wishes_for(const Family::Root& root) const;
  // To all processes. It fails only if it does for this one.
  Result<> apply_wishes(uint32_t pid);
  Result<> visit(uid_t user, uint32_t pid);
  void forget(Family& family);
  std::shared_ptr<Process> find_in_families(const os::Peer& peer);
  size_t kernel_ring_bytes(bool launched) const;
  void drop_closed();
  void forget_ended(uint64_t now);

  Services services_;
  CountingOptions defaults_;
  Family::Listener listener_;
  std::list<std::shared_ptr<Family>> families_;  // newest first: a run inside a run has the markers
  std::list<std::shared_ptr<Process>> processes_;
  std::map<profile::ViewerId, ViewersWish> wishes_;
};

}  // namespace opstat::daemon
