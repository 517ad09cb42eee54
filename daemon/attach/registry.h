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

  // Drains and attributes. Returns the milliseconds until it should run again, or -1.
  int pump();
  // The same out of turn, so that all threads and processes so far are known.
  void collect(uint64_t now);
  // Makes every profile current, for a report, and returns the time that they are current to.
  uint64_t catch_up();

  collectors::EventOpener& opener() const { return services_.opener; }

  // Oldest first.
  const std::list<std::shared_ptr<Process>>& processes() const { return processes_; }

 private:
  std::shared_ptr<Process> find_in_families(const os::Peer& peer);
  size_t kernel_ring_bytes(bool launched) const;
  void forget_ended(uint64_t now);

  Services services_;
  CountingOptions defaults_;
  Family::Listener listener_;
  std::list<std::shared_ptr<Family>> families_;  // newest first: a run inside a run has the markers
  std::list<std::shared_ptr<Process>> processes_;
  double fullest_ = 0;
  int interval_ms_ = 1;
};

}  // namespace opstat::daemon
