// Between opstatd and opstat-broker, on a SOCK_SEQPACKET socket. Both come from the same build.
//
// The daemon sends a collectors::OpenRequest, with the group leader's descriptor if there is one.
// For a file it sends a whole Request. The broker answers with a Reply, and with the descriptor if
// it opened one.
#pragma once

#include "collectors/request/request.h"
#include "os/process_file.h"

namespace opstat::broker {

// Where a helper finds the socket that it was started with.
inline constexpr int kInheritedFd = 3;

struct Request {
  collectors::OpenRequest event;
  os::FileRequest file;
};

struct Reply {
  int32_t error = 0;  // an errno
};

}  // namespace opstat::broker
