#pragma once

#include "daemon/processes/registry.h"
#include "daemon/trust/acceptor.h"

namespace opstat::daemon {

// Answers the hellos that programs send to markers.sock. <opstat/abi.h> has the protocol.
class MarkerServer {
 public:
  MarkerServer(os::Fd listener, Registry& registry);

  // Between time slices. It closes the links of processes that are no longer counted, so that those
  // still alive ask anew. Returns whether any link waits for its user to have time again.
  bool sweep_links();

 private:
  struct Link {
    Account& account() const { return process ? process->account() : *connection.account; }
    bool has_unread_welcome() const;

    Connection connection;
    EventLoop::Watch watch{};
    std::shared_ptr<Process> process{};
    std::shared_ptr<Session> session{};
    // The kernel counts descriptors that are on their way against the sender, even one that has
    // closed the socket. Past its limit the daemon could send none to anybody.
    Lease last_sent{};
  };
  using Links = std::list<Link>;

  void watch(Links::iterator link);
  void close(Links::iterator link);
  // These return false when the link must be closed.
  bool serve(Link& link);
  bool answer(Link& link, const opstat_hello& hello);
  bool welcome_process(Link& link, const opstat_hello& hello);
  bool welcome_thread(Link& link, const opstat_hello& hello);
  bool send(Link& link, opstat_welcome welcome, std::vector<int> fds) const;

  Services services_;
  Registry& registry_;
  Acceptor acceptor_;
  Links links_;
  Links closed_;  // with a welcome that is still unread
  uint64_t swept_ns_ = 0;
  std::map<const Account*, uint64_t> served_in_round_;  // for how long, since the last sweep
};

}  // namespace opstat::daemon
