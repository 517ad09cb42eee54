#include "daemon/serve/local_api.h"

#include <grpcpp/server_posix.h>

namespace opstat::daemon {

LocalApi::LocalApi(os::Fd listener, EventLoop& loop, Counting& counting)
    : loop_(loop),
      counting_(counting),
      acceptor_(std::move(listener), {.most_of_source = 64, .descriptors = 2}, loop,
                counting.accounts, counting.open_file,
                [this](Connection connection) { enter(std::move(connection)); }) {}

void LocalApi::set_access(const Access& access) {
  const Access old = std::exchange(access_, access);
  retire_if([&](const Caller& caller, const CallersServer&) {
    return caller.identity.uid != 0 &&
           ((caller.sees_all && old.view_all != access.view_all) ||
            (caller.counts_kernel && old.kernel_events != access.kernel_events));
  });
}

// On other threads, since each waits for its calls.
void LocalApi::retire_if(const std::function<bool(const Caller&, const CallersServer&)>& unwanted) {
  retiring_.remove_if([](const std::future<void>& each) {
    return each.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  for (auto at = servers_.begin(); at != servers_.end();) {
    if (!unwanted(at->first, at->second)) {
      ++at;
      continue;
    }
    retiring_.push_back(std::async(
        std::launch::async, [server = std::move(at->second.server)]() mutable { server.reset(); }));
    at = servers_.erase(at);
  }
}

void LocalApi::enter(Connection connection) {
  constexpr long kMostServersOfUser = 16;  // one for each container that they call from at once
  const Identity& identity = connection.identity;
  const auto is_in = [&](const Users& users) {
    return identity.uid != 0 && users.has(identity.uid, connection.peer.groups);
  };
  // For the daemon's own user, the kernel decides.
  const bool is_trusted =
      identity.pid_namespace == 0 && (identity.uid == 0 || identity.uid == geteuid());
  const Caller caller{.identity = identity,
                      .sees_all = is_in(access_.view_all),
                      .counts_kernel = is_trusted || is_in(access_.kernel_events)};
  if (!servers_.contains(caller)) {
    const auto is_users = [&](const auto& entry) {
      return entry.first.identity.payer() == caller.identity.payer();
    };
    const auto is_full = [&] {
      return std::count_if(servers_.begin(), servers_.end(), is_users) >= kMostServersOfUser;
    };
    if (is_full() || servers_.size() >= 4 * kMostServersOfUser)
      retire_if([](const Caller&, const CallersServer& each) { return each.connections.empty(); });
    if (is_full()) return;
    grpc::ServerBuilder builder;
    auto server =
        std::make_unique<ApiServer>(builder, counting_, *connection.account,
                                    [caller](const auto&) { return Result<Caller>(caller); });
    if (!server->get()) return;
    servers_.emplace(caller, CallersServer{std::move(server), GrpcConnections(loop_)});
  }
  CallersServer& callers = servers_.at(caller);
  if (os::Fd socket = callers.connections.add(std::move(connection)))
    grpc::AddInsecureChannelFromFd(callers.server->get(), socket.release());
}

}  // namespace opstat::daemon
