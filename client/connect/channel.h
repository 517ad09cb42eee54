#pragma once

#include <grpcpp/channel.h>

#include "client/connect/endpoint.h"
#include "os/error.h"

namespace opstat::client {

Result<std::shared_ptr<grpc::Channel>> open_channel(const Endpoint& endpoint);

// Why a remote daemon was never reached, from gRPC's message, and what to check.
std::string explain_unreachable(const Endpoint& endpoint, const std::string& message);

}  // namespace opstat::client
