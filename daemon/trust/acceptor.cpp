#include "daemon/trust/acceptor.h"

#include <sys/socket.h>

namespace opstat::daemon {

Acceptor::Acceptor(os::Fd listener, Options options, EventLoop& loop, Accounts& accounts,
                   FileOpener open, Enter enter)
    : listener_(std::move(listener)),
      options_(options),
      loop_(loop),
      accounts_(accounts),
      open_(std::move(open)),
      enter_(std::move(enter)) {
  // Closing a descriptor that a peer has sent can be made to block. Linux 6.16 can refuse them.
  constexpr int kPassRights = 83;
  const int no = 0;
  setsockopt(listener_.get(), SOL_SOCKET, kPassRights, &no, sizeof no);
  listen();
}

// On a change only, or a full table of descriptors would make the loop spin.
void Acceptor::listen() {
  watch_.reset();
  watch_ = loop_.watch(listener_.get(), EventLoop::Trigger::kOnChange, [this] { accept_some(); });
}

void Acceptor::accept_some() {
  constexpr int kMostAtOnce = 64;
  for (int accepted = 0; accepted < kMostAtOnce; ++accepted) {
    Connection connection;
    connection.socket =
        os::Fd(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!connection.socket && errno != ECONNABORTED) return;
    if (identify(connection) && take_leases(connection)) hold(std::move(connection));
  }
  listen();
}

Result<> Acceptor::identify(Connection& connection) {
  const int socket = connection.socket.get();
  const auto source =
      options_.remote ? os::host_of_peer(socket) : os::peer_of(socket).map([&](os::Peer peer) {
        connection.peer = std::move(peer);
        return std::to_string(connection.peer.pid);
      });
  if (!source) return fail(source.error());
  const auto entry = of_sources_.try_emplace(*source).first;
  connection.leases.emplace_back(nullptr, [this, entry](void*) {
    if (--entry->second == 0) of_sources_.erase(entry);
  });
  if (++entry->second > options_.most_of_source) return fail("it has too many connections");

  const auto identity =
      options_.remote ? Identity{Accounts::kRemote} : Identity::of_peer(connection.peer, open_);
  if (!identity) return fail(identity.error());
  connection.identity = *identity;
  connection.account = &accounts_.of(identity->payer());
  return {};
}

Result<> Acceptor::take_leases(Connection& connection) {
  Account& account = *connection.account;
  std::list<Silent>& silent = silent_[account.uid()];
  // The silent have only a quarter, so that they cannot keep the user's other programs out.
  if (silent.size() > account.most(Resource::kConnections) / 4) silent.pop_front();
  for (const auto& [resource, amount] : {std::pair(Resource::kConnections, size_t{1}),
                                         std::pair(Resource::kDescriptors, options_.descriptors)}) {
    auto lease = account.take(resource, amount);
    if (!lease) return fail(lease.error());
    connection.leases.push_back(std::move(*lease));
  }
  return {};
}

void Acceptor::hold(Connection connection) {
  std::list<Silent>& silent = silent_[connection.account->uid()];
  const int socket = connection.socket.get();
  const auto held = silent.insert(silent.end(), {std::move(connection), {}});
  held->watch =
      loop_.watch(socket, EventLoop::Trigger::kWhileReadable, [this, &silent, held, socket] {
        Connection leaving = std::move(held->connection);
        silent.erase(held);
        if (char first = 0; recv(socket, &first, 1, MSG_PEEK) > 0) enter_(std::move(leaving));
      });
}

}  // namespace opstat::daemon
