#pragma once

#include "daemon/config/config.h"
#include "daemon/serve/api_service.h"
#include "daemon/serve/grpc_connections.h"

namespace opstat::daemon {

// Serves gRPC on TCP, to those whose certificates the configuration trusts and names.
class RemoteApi {
 public:
  static Result<std::unique_ptr<RemoteApi>> open(const RemoteConfig& config, EventLoop& loop,
                                                 Counting& counting);

  RemoteApi(os::Fd listener, EventLoop& loop, Counting& counting);

 private:
  void enter(Connection connection);

  int listener_;
  Acceptor acceptor_;
  GrpcConnections connections_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> grpc_acceptor_;
  std::unique_ptr<ApiServer> server_;
};

}  // namespace opstat::daemon
