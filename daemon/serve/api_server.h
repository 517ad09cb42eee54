#pragma once

#include "daemon/subscriptions/subscriptions.h"

namespace opstat::daemon {

// Serves gRPC on api.sock.
//
// gRPC does not tell a handler who its peer is. So this accepts connections itself, and hands each
// to a server that is kept for that caller alone.
class ApiServer {
 public:
  ApiServer(os::Fd listener, EventLoop& loop, Subscriptions& subscriptions);
  // Runs the loop until every call has ended.
  ~ApiServer();
  ApiServer(const ApiServer&) = delete;
  ApiServer& operator=(const ApiServer&) = delete;

 private:
  struct CallersServer;
  void accept(os::Fd socket);

  os::Fd listener_;
  EventLoop& loop_;
  Subscriptions& subscriptions_;
  EventLoop::Watch watch_;
  std::map<Caller, std::unique_ptr<CallersServer>> servers_;
};

}  // namespace opstat::daemon
