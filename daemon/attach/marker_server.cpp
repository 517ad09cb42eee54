#include "daemon/attach/marker_server.h"

#include <algorithm>

#include "daemon/log.h"
#include "os/clock.h"

namespace opstat::daemon {

MarkerServer::MarkerServer(os::Fd listener, Services services, Registry& registry)
    : listener_(std::move(listener)),
      services_(services),
      registry_(registry),
      watch_(services_.loop.watch(listener_.get(), EventLoop::Trigger::kOnChange, [this] {
        accept_all(listener_.get(), [this](os::Fd socket) { accept(std::move(socket)); });
      })) {}

void MarkerServer::accept(os::Fd socket) {
  // An exec may leave a link open for a moment, or in a child; no process needs more.
  constexpr long kMostLinksOfProcess = 16;
  auto peer = os::peer_of(socket.get());
  if (!peer || std::count_if(links_.begin(), links_.end(), [&](const Link& link) {
                 return link.peer.pid == peer->pid;
               }) >= kMostLinksOfProcess) {
    return;
  }
  const auto link = links_.insert(links_.end(), {std::move(socket), {}, std::move(*peer), {}, {}});
  link->watch =
      services_.loop.watch(link->socket.get(), EventLoop::Trigger::kWhileReadable, [this, link] {
        if (!serve(*link)) links_.erase(link);
      });
}

bool MarkerServer::serve(Link& link) {
  constexpr int kMostAtOnce = 512;  // then the others get a turn
  for (int served = 0; served < kMostAtOnce; ++served) {
    opstat_hello hello{};
    const auto received = os::receive_message(link.socket.get(), hello);
    if (!received) return received.error().code == EAGAIN;
    if (link.process) link.process->wake();
    if (received->bytes == 1) continue;  // only to wake us
    if (received->bytes == 0 || hello.magic != OPSTAT_MAGIC || hello.version == 0) return false;

    bool keep = false;
    if (!link.process) {
      keep = hello.kind == OPSTAT_HELLO_PROCESS && welcome_process(link);
    } else if (link.session && hello.kind == OPSTAT_HELLO_THREAD) {
      keep = welcome_thread(link, hello);
    } else if (link.session && hello.kind == OPSTAT_HELLO_RINGLESS) {
      link.process->note_ringless(hello.tid, "the daemon was too slow to give out a ring");
      keep = true;
    }
    if (!keep) return false;
  }
  return true;
}

opstat_welcome MarkerServer::welcome(bool accepted) const {
  const TickClock& clock = services_.clock;
  opstat_welcome welcome{};
  welcome.magic = OPSTAT_MAGIC;
  welcome.version = OPSTAT_VERSION;
  welcome.status = accepted ? OPSTAT_ACCEPTED : OPSTAT_REFUSED;
  welcome.clock = clock.uses_cpu_counter() ? OPSTAT_CLOCK_CPU : OPSTAT_CLOCK_KERNEL;
  welcome.ticks_per_second = static_cast<uint64_t>(1e9 / clock.ns_per_tick());
  return welcome;
}

bool MarkerServer::welcome_process(Link& link) {
  auto process = registry_.admit(link.peer);
  if (!process) {
    log::debug(fmt::format("refused process {}: {}", link.peer.pid, process.error().message));
    return false;
  }
  link.process = std::move(*process);
  const auto memory = link.process->open_session(link.session);
  if (!memory) return os::send_message(link.socket.get(), welcome(false)).has_value();
  return os::send_message(link.socket.get(), welcome(true), std::array{memory->get()}).has_value();
}

bool MarkerServer::welcome_thread(Link& link, const opstat_hello& hello) {
  registry_.collect(*link.process);  // in case an earlier thread with this id has ended
  const auto grant = link.process->attach_thread(hello, link.session);
  opstat_welcome reply = welcome(grant.has_value());
  std::vector<int> fds;
  if (grant) {
    reply.bytes = grant->ring_bytes;
    for (const collectors::GroupSpec& group : link.process->plan().groups.groups) {
      if (grant->counters.empty()) break;
      reply.groups[reply.group_count++] = {static_cast<uint8_t>(group.codes.size()),
                                           static_cast<uint8_t>(group.turn)};
    }
    if (link.process->plan().by_register) {
      reply.capabilities = hello.capabilities & OPSTAT_CAN_READ_REGISTERS;
    }
    fds = grant->counters;
    fds.insert(fds.begin(), grant->ring.get());
  } else {
    link.process->note_ringless(hello.tid, grant.error().message);
  }
  return os::send_message(link.socket.get(), reply, fds).has_value();
}

void MarkerServer::close_finished() {
  links_.remove_if([](const Link& link) { return link.process && link.process->finished_ns(); });
}

}  // namespace opstat::daemon
