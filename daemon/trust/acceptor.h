// Accepts the connections of one listener, within their users' limits, and holds each until it
// speaks.
#pragma once

#include <list>

#include "daemon/loop/event_loop.h"
#include "daemon/trust/account.h"
#include "daemon/trust/identity.h"

namespace opstat::daemon {

struct Connection {
  os::Fd socket;
  os::Peer peer;  // only on a Unix socket
  Identity identity;
  Account* account = nullptr;
  std::vector<Lease> leases;
};

class Acceptor {
 public:
  struct Options {
    bool remote = false;
    size_t most_of_source = 0;  // a process, or a remote host
    size_t descriptors = 1;     // that each will take
  };
  using Enter = std::function<void(Connection)>;

  // It must outlive its connections.
  Acceptor(os::Fd listener, Options options, EventLoop& loop, Accounts& accounts, FileOpener open,
           Enter enter);

 private:
  struct Silent {
    Connection connection;
    EventLoop::Watch watch;
  };

  void listen();
  void accept_some();
  Result<> identify(Connection& connection);
  Result<> take_leases(Connection& connection);
  void hold(Connection connection);

  os::Fd listener_;
  Options options_;
  EventLoop& loop_;
  Accounts& accounts_;
  FileOpener open_;
  Enter enter_;
  EventLoop::Watch watch_;
  std::map<std::string, size_t> of_sources_;
  std::map<uid_t, std::list<Silent>> silent_;  // the oldest first
};

}  // namespace opstat::daemon
