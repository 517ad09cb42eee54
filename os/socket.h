// Sockets: listening, connecting, passing descriptors, and who the peer is.
#pragma once

#include <sys/socket.h>

#include <span>
#include <string>
#include <vector>

#include "os/error.h"
#include "os/fd.h"

namespace opstat::os {

// Non-blocking, and open to every user who can reach the folder. Replaces a stale socket file.
Result<Fd> listen_at(const std::string& path, int type);

// Takes IP:PORT or [IP]:PORT, where the IP may be "localhost", and returns it with that as a
// number.
Result<std::string> parse_address(std::string_view typed);
// Non-blocking. With port 0 the kernel chooses one.
Result<Fd> listen_at_address(const std::string& parsed);
uint16_t port_of(int socket);
// The IP at the other end of a TCP connection; of IPv6, the first half, since a host has all of
// that.
Result<std::string> host_of_peer(int socket);

// Non-blocking, so that a frozen listener holds nobody up.
Result<Fd> connect_to(const std::string& path, int type);

Result<std::pair<Fd, Fd>> socket_pair(int type);

Result<> send_bytes(int socket, std::span<const std::byte> bytes, std::span<const int> fds);

struct Received {
  size_t bytes = 0;  // 0 once the peer has closed
  std::vector<Fd> fds;
};
Result<Received> receive_bytes(int socket, std::span<std::byte> into, size_t most_fds);

template <typename Message>
Result<> send_message(int socket, const Message& message, std::span<const int> fds = {}) {
  return send_bytes(socket, std::as_bytes(std::span(&message, 1)), fds);
}

// A longer message is cut, and a shorter one leaves the rest of `message` alone.
template <typename Message>
Result<Received> receive_message(int socket, Message& message, size_t most_fds = 0) {
  return receive_bytes(socket, std::as_writable_bytes(std::span(&message, 1)), most_fds);
}

struct Peer {
  uint32_t pid = 0;  // 0 if it is in a pid namespace that we cannot see into
  uid_t uid = 0;
  std::vector<gid_t> groups;
};
Result<Peer> peer_of(int socket);

}  // namespace opstat::os
