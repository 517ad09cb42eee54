#include "os/socket.h"

#include <netdb.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <cstring>

#include "os/text.h"

namespace opstat::os {
namespace {

using Attach = int (*)(int, const sockaddr*, socklen_t);

Result<Fd> open_socket(const std::string& path, int type, Attach attach, std::string_view verb) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  if (path.size() >= sizeof address.sun_path) {
    return fail("cannot {} {}: a socket's path may have at most {} bytes", verb, path,
                sizeof address.sun_path - 1);
  }
  path.copy(address.sun_path, path.size());
  Fd fd(socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!fd || attach(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    const int code = errno;
    return fail_errno(fmt::format("cannot {} {}", verb, path), code);
  }
  return fd;
}

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

Addresses find_address(const std::string& address) {
  const size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  const std::string port = address.substr(colon + 1);
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  hints.ai_family = bracketed ? AF_INET6 : AF_INET;
  addrinfo* found = nullptr;
  const bool valid = colon != std::string::npos &&
                     parse_number(port).value_or(UINT32_MAX) <= UINT16_MAX &&
                     getaddrinfo(host.c_str(), port.c_str(), &hints, &found) == 0;
  return {valid ? found : nullptr, freeaddrinfo};
}

}  // namespace

Result<std::string> parse_address(std::string_view typed) {
  std::string address = lower_case(trim(typed));
  if (address.starts_with("localhost:")) address.replace(0, address.find(':'), "127.0.0.1");
  if (find_address(address)) return address;
  return fail("'{}' is not an IP address with a port, such as 127.0.0.1:9000 or [::]:9000",
              printable(typed));
}

Result<Fd> listen_at_address(const std::string& parsed) {
  const Addresses address = find_address(parsed);
  Fd fd(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int yes = 1;
  if (!fd || setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
      bind(fd.get(), address->ai_addr, address->ai_addrlen) != 0 ||
      listen(fd.get(), SOMAXCONN) != 0) {
    return fail_errno("cannot listen at " + parsed);
  }
  return fd;
}

uint16_t port_of(int socket) {
  sockaddr_in6 address{};  // the port is in the same place for IPv4
  socklen_t bytes = sizeof address;
  getsockname(socket, reinterpret_cast<sockaddr*>(&address), &bytes);
  return ntohs(address.sin6_port);
}

Result<std::string> host_of_peer(int socket) {
  sockaddr_storage address{};
  socklen_t bytes = sizeof address;
  std::array<char, NI_MAXHOST> host{};
  auto* any = reinterpret_cast<sockaddr*>(&address);
  const bool known = getpeername(socket, any, &bytes) == 0;
  in6_addr& six = reinterpret_cast<sockaddr_in6*>(&address)->sin6_addr;
  if (address.ss_family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(&six))
    std::memset(six.s6_addr + 8, 0, 8);
  if (!known ||
      getnameinfo(any, bytes, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST) != 0) {
    return fail("cannot identify the peer");
  }
  return host.data();
}

Result<Fd> listen_at(const std::string& path, int type) {
  unlink(path.c_str());
  auto fd = open_socket(path, type, bind, "listen at");
  if (fd && (chmod(path.c_str(), 0666) != 0 || listen(fd->get(), SOMAXCONN) != 0)) {
    return fail_errno("cannot listen at " + path);
  }
  return fd;
}

Result<Fd> connect_to(const std::string& path, int type) {
  return open_socket(path, type, connect, "connect to");
}

Result<std::pair<Fd, Fd>> socket_pair(int type) {
  int fds[2];
  if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, fds) != 0) {
    return fail_errno("cannot make a socket");
  }
  return std::pair(Fd(fds[0]), Fd(fds[1]));
}

Result<> send_bytes(int socket, std::span<const std::byte> bytes, std::span<const int> fds) {
  iovec buffer{const_cast<std::byte*>(bytes.data()), bytes.size()};
  std::vector<char> control(CMSG_SPACE(fds.size_bytes()));
  msghdr message{};
  message.msg_iov = &buffer;
  message.msg_iovlen = 1;
  if (!fds.empty()) {
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(fds.size_bytes());
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), fds.data(), fds.size_bytes());
  }
  if (TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) < 0) {
    return fail_errno("cannot send");
  }
  return {};
}

Result<Received> receive_bytes(int socket, std::span<std::byte> into, size_t most_fds) {
  iovec buffer{into.data(), into.size()};
  std::vector<char> control(most_fds ? CMSG_SPACE(most_fds * sizeof(int)) : 0);
  msghdr message{};
  message.msg_iov = &buffer;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  const ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
  if (got < 0) return fail_errno("cannot receive");

  Received received{static_cast<size_t>(got), {}};
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message); header && header->cmsg_type == SCM_RIGHTS) {
    for (size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(header) + at, sizeof fd);
      received.fds.emplace_back(fd);
    }
  }
  // That is how the kernel says that our table of descriptors is full.
  if (most_fds && (message.msg_flags & MSG_CTRUNC)) return fail_errno("cannot receive", EMFILE);
  return received;
}

Result<Peer> peer_of(int socket) {
  ucred credentials{};
  socklen_t bytes = sizeof credentials;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &bytes) != 0) {
    return fail_errno("cannot identify the peer");
  }
  Peer peer{static_cast<uint32_t>(credentials.pid), credentials.uid, {}};
  bytes = 0;
  getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &bytes);  // only to learn the size
  peer.groups.resize(bytes / sizeof(gid_t));
  if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, peer.groups.data(), &bytes) != 0) {
    return fail_errno("cannot learn the peer's groups");
  }
  peer.groups.push_back(credentials.gid);
  return peer;
}

}  // namespace opstat::os
