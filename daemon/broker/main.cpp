// opstat-broker: the only part of opstat with a capability. It opens perf events and a few files of
// the counted processes, and nothing else.
#include <fcntl.h>

#include <csignal>
#include <cstdio>

#include "daemon/broker/server.h"
#include "os/socket.h"

namespace opstat::broker {
namespace {

constexpr std::string_view kUsage = R"(Opens perf events for opstatd. That or systemd starts it.

Usage: opstat-broker                   serves the socket on descriptor 3
       opstat-broker --connect SOCKET  serves that socket's owner, in the background, for that
                                       user's processes only; `opstat run --sudo` does this
)";

void serve(int socket, std::optional<uid_t> only_user) {
  for (const Server server(only_user); server.answer(socket);) {
  }
}

// sudo passes no descriptors on, and should get its terminal back before the command runs.
Result<> serve_in_background(const std::string& path) {
  const auto socket = os::connect_to(path, SOCK_SEQPACKET);
  if (!socket) return fail(socket.error());
  const auto peer = os::peer_of(socket->get());
  if (!peer) return fail(peer.error());
  if (fcntl(socket->get(), F_SETFL, 0) != 0 || daemon(0, 0) != 0)
    return fail_errno("cannot detach");
  serve(socket->get(), peer->uid == 0 ? std::nullopt : std::optional(peer->uid));
  return {};
}

int run(const std::vector<std::string>& arguments) {
  // It ends when the daemon does. Ending sooner would fail the daemon's last requests.
  for (const int number : {SIGINT, SIGHUP}) static_cast<void>(std::signal(number, SIG_IGN));
  if (arguments.empty() && os::peer_of(kInheritedFd)) {
    serve(kInheritedFd, std::nullopt);
    return 0;
  }
  if (arguments.size() == 2 && arguments[0] == "--connect") {
    const auto served = serve_in_background(arguments[1]);
    if (!served) fmt::print(stderr, "opstat-broker: {}\n", served.error().message);
    return served ? 0 : 1;
  }
  const bool asked = arguments.size() == 1 && (arguments[0] == "--help" || arguments[0] == "-h");
  fmt::print(asked ? stdout : stderr, "{}", kUsage);
  return asked ? 0 : 2;
}

}  // namespace
}  // namespace opstat::broker

int main(int argc, char** argv) { return opstat::broker::run({argv + 1, argv + argc}); }
