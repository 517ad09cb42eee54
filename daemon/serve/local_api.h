#pragma once

#include "daemon/config/config.h"
#include "daemon/serve/api_service.h"
#include "daemon/serve/grpc_connections.h"

namespace opstat::daemon {

// Serves gRPC on api.sock.
//
// gRPC does not tell a handler who its peer is. So this accepts connections itself, and hands each
// to a server that is kept for that caller alone.
class LocalApi {
 public:
  LocalApi(os::Fd listener, EventLoop& loop, Counting& counting);

  // It ends the calls of those who have a right by a list that has changed.
  void set_access(const Access& access);

 private:
  struct CallersServer {
    std::unique_ptr<ApiServer> server;
    GrpcConnections connections;
  };

  void enter(Connection connection);
  void retire_if(const std::function<bool(const Caller&, const CallersServer&)>& unwanted);

  EventLoop& loop_;
  Counting& counting_;
  Access access_;
  Acceptor acceptor_;
  std::map<Caller, CallersServer> servers_;
  std::list<std::future<void>> retiring_;
};

}  // namespace opstat::daemon
