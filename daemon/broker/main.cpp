// opstat-broker: the only part of opstat with a capability. It opens perf events and the files that
// name a process's code, and nothing else.
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstdio>

#include "collectors/events/pmu.h"
#include "collectors/events/request.h"
#include "daemon/broker/protocol.h"
#include "os/procfs.h"
#include "os/socket.h"
#include "os/text.h"

namespace opstat::broker {
namespace {

using collectors::OpenRequest;

constexpr std::string_view kUsage = R"(Opens perf events for opstatd, which starts it.

Usage: opstat-broker                   serves the socket on descriptor 3
       opstat-broker --connect SOCKET  serves that socket's owner, in the background, for that
                                       user's processes only; `opstat run --sudo` does this
)";

Result<os::Fd> open_event(const OpenRequest& request, int leader,
                          std::span<const uint32_t> pmu_types, std::optional<uid_t> only_user) {
  perf_event_attr attr{};
  if (auto filled = fill_attr(request, pmu_types, attr); !filled) return fail(filled.error());
  if (attr.freq) {  // the kernel lowers its limit where interrupts are slow, and throttles near it
    const auto most =
        os::parse_number(os::read_file("/proc/sys/kernel/perf_event_max_sample_rate").value_or(""));
    attr.sample_freq = std::min<uint64_t>(attr.sample_freq, most.value_or(UINT64_MAX) / 2 + 1);
  }
  os::Fd event(static_cast<int>(
      syscall(SYS_perf_event_open, &attr, request.tid, request.cpu, leader, PERF_FLAG_FD_CLOEXEC)));
  if (!event) return fail_errno("perf_event_open");
  // Afterwards, so that the id cannot pass to another's thread in between.
  if (only_user && os::user_of(request.tid) != only_user) return fail_errno("another's", ESRCH);
  return event;
}

void serve(int socket, std::optional<uid_t> only_user) {
  std::vector<uint32_t> pmu_types;
  for (const collectors::Pmu& pmu : collectors::core_pmus()) pmu_types.push_back(pmu.type);
  for (;;) {
    Request request;
    const auto received = os::receive_message(socket, request, 1);
    const size_t bytes = received ? received->bytes : 0;
    // Under sudo the daemon is the programs' own user, and opens their files itself.
    Result<os::Fd> opened = fail_errno("refused", EPERM);
    if (bytes == sizeof request.event) {
      const int leader = received->fds.empty() ? -1 : received->fds.front().get();
      opened = open_event(request.event, leader, pmu_types, only_user);
    } else if (bytes != sizeof request) {
      return;
    } else if (!only_user) {
      opened = os::open_process_file(request.file);
    }
    const auto sent = opened ? os::send_message(socket, Reply{}, std::array{opened->get()})
                             : os::send_message(socket, Reply{opened.error().code});
    if (!sent) return;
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
