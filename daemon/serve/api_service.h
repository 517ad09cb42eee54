// The handlers of the gRPC API, and a server for them.
#pragma once

#include <grpcpp/grpcpp.h>

#include "daemon/counting.h"

namespace opstat::daemon {

// With gRPC's health and reflection services.
class ApiServer {
 public:
  // It is asked at the start of every call. An error becomes PERMISSION_DENIED.
  using Authorise = std::function<Result<Caller>(const grpc::ServerContext&)>;

  ApiServer(grpc::ServerBuilder& builder, Counting& counting, Account& account,
            Authorise authorise);
  // Cancels the calls and waits for them, so the counting thread must still run.
  ~ApiServer();
  ApiServer(const ApiServer&) = delete;
  ApiServer& operator=(const ApiServer&) = delete;

  // None if it could not start.
  grpc::Server* get() const { return server_.get(); }

 private:
  std::unique_ptr<grpc::Service> service_;
  std::unique_ptr<grpc::Server> server_;
};

// Before any server is made.
void set_up_grpc();

}  // namespace opstat::daemon
