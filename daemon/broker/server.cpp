#include "daemon/broker/server.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "collectors/request/pmu.h"
#include "os/procfs.h"
#include "os/socket.h"

namespace opstat::broker {

Server::Server(std::optional<uid_t> only_user) : only_user_(only_user) {
  for (const collectors::Pmu& pmu : collectors::core_pmus()) pmu_types_.push_back(pmu.type);
}

Result<os::Fd> Server::open_event(const collectors::OpenRequest& request, int leader) const {
  if (only_user_ && request.code.counts_kernel()) return fail_errno("refused", EPROTO);
  perf_event_attr attr{};
  if (auto filled = fill_attr(request, pmu_types_, attr); !filled) return fail(filled.error());
  os::Fd event(static_cast<int>(
      syscall(SYS_perf_event_open, &attr, request.tid, request.cpu, leader, PERF_FLAG_FD_CLOEXEC)));
  if (!event) return fail_errno("perf_event_open");
  // Afterwards, so that the id cannot pass to another's thread in between.
  if (only_user_ && os::who_may_inspect(request.tid) != only_user_)
    return fail_errno("another's", ESRCH);
  return event;
}

bool Server::answer(int socket) const {
  Request request;
  const auto received = os::receive_message(socket, request, 1);
  const size_t bytes = received ? received->bytes : 0;
  // Under sudo the daemon is the programs' own user, and opens their files itself.
  Result<os::Fd> opened = fail_errno("refused", EPERM);
  if (bytes == sizeof request.event) {
    opened = open_event(request.event, received->fds.empty() ? -1 : received->fds.front().get());
  } else if (bytes != sizeof request) {
    return false;
  } else if (!only_user_) {
    opened = os::open_process_file(request.file);
  }
  const auto sent = opened ? os::send_message(socket, Reply{}, std::array{opened->get()})
                           : os::send_message(socket, Reply{opened.error().code});
  return sent.has_value();
}

}  // namespace opstat::broker
