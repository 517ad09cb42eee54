#pragma once

#include "daemon/attach/registry.h"

namespace opstat::daemon {

// Answers the hellos that programs send to markers.sock. <opstat/abi.h> has the protocol.
class MarkerServer {
 public:
  MarkerServer(os::Fd listener, Services services, Registry& registry);

  // Closes the links of processes that are no longer counted, so that those still alive ask anew.
  void close_finished();

 private:
  struct Link {
    os::Fd socket;
    EventLoop::Watch watch;
    os::Peer peer;
    std::shared_ptr<Process> process;
    std::shared_ptr<Session> session;
  };

  void accept(os::Fd socket);
  // These return false when the link must be closed.
  bool serve(Link& link);
  bool welcome_process(Link& link);
  bool welcome_thread(Link& link, const opstat_hello& hello);
  opstat_welcome welcome(bool accepted) const;

  os::Fd listener_;
  Services services_;
  Registry& registry_;
  EventLoop::Watch watch_;
  std::list<Link> links_;
};

}  // namespace opstat::daemon
