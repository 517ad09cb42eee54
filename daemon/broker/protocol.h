// Between opstatd and opstat-broker, on a SOCK_SEQPACKET socket. Both come from the same build.
//
// The daemon sends a collectors::OpenRequest, with the group leader's descriptor if there is one.
// The broker answers with a Reply, and with the event's descriptor if it opened one.
#pragma once

#include <cstdint>

namespace opstat::broker {

// Where a helper finds the socket that it was started with.
inline constexpr int kInheritedFd = 3;

struct Reply {
  int32_t error = 0;  // an errno
};

}  // namespace opstat::broker
