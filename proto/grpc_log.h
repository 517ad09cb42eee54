// gRPC's own log, which would otherwise go to standard error.
#pragma once

#include <string_view>

namespace opstat {

// For the rest of the process. Only the first call has an effect. Any thread may call `write`.
void redirect_grpc_log(void (*write)(std::string_view message));

}  // namespace opstat
