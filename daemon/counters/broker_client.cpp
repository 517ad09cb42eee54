#include "daemon/counters/broker_client.h"

#include <fcntl.h>

#include "collectors/events/machine.h"
#include "daemon/broker/protocol.h"
#include "os/procfs.h"
#include "os/socket.h"
#include "os/spawn.h"

namespace opstat::broker {

Result<os::Fd> Client::start_broker() {
  auto sockets = os::socket_pair(SOCK_SEQPACKET);
  if (!sockets) return fail(sockets.error());
  const auto started =
      os::spawn({os::program_folder() + "/opstat-broker"}, {{sockets->second.get()}});
  if (!started) return fail(started.error());
  return std::move(sockets->first);
}

Result<os::Fd> Client::connect(const std::string& path) {
  auto socket = os::connect_to(path, SOCK_SEQPACKET);
  if (!socket) return socket;
  fcntl(socket->get(), F_SETFL, 0);
  // It is refused, but only once the broker has started. Programs are not to wait for that.
  Reply reply;
  const auto answered = os::send_message(socket->get(), collectors::OpenRequest{}).and_then([&] {
    return os::receive_message(socket->get(), reply);
  });
  if (!answered || answered->bytes == 0)
    return fail("opstat-broker did not start; see `journalctl -u 'opstat-broker@*'`");
  return socket;
}

template <typename Message>
Result<os::Fd> Client::ask(const Message& message, std::span<const int> fds) {
  // These must not take the descriptors that rings and viewers need.
  constexpr long kReservedFds = 64;
  Reply reply;
  const std::lock_guard lock(mutex_);
  auto received = os::send_message(socket_.get(), message, fds).and_then([&] {
    return os::receive_message(socket_.get(), reply, 1);
  });
  if (!received) return fail(received.error());
  if (received->fds.empty()) return fail(Error{"", reply.error ? reply.error : EPIPE});
  if (received->fds[0].get() > sysconf(_SC_OPEN_MAX) - kReservedFds) return fail(Error{"", EMFILE});
  return std::move(received->fds[0]);
}

Result<os::Fd> Client::open(const collectors::OpenRequest& request, int group_leader) {
  const std::span leader(&group_leader, group_leader < 0 ? 0 : 1);
  return ask(request, leader).map_error([&](const Error& error) {
    const auto level = os::read_file("/proc/sys/kernel/perf_event_paranoid");
    return Error{explain_refusal(error.code, request, level.value_or("unknown"),
                                 collectors::Machine::here().has_pmu),
                 error.code};
  });
}

Result<os::Fd> Client::open_file(const os::FileRequest& request) {
  auto file = os::open_process_file(request);
  return file ? std::move(file) : ask(Request{{}, request}, {});
}

}  // namespace opstat::broker
