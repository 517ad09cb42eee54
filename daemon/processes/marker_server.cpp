#include "daemon/processes/marker_server.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "daemon/loop/log.h"
#include "os/clock.h"

namespace opstat::daemon {

// An exec may leave a link open for a moment, or in a child; no process needs more than 16.
MarkerServer::MarkerServer(os::Fd listener, Registry& registry)
    : services_(registry.services()),
      registry_(registry),
      acceptor_(std::move(listener), {.most_of_source = 16}, services_.loop, services_.accounts,
                services_.open_file, [this](Connection connection) {
                  watch(links_.insert(links_.end(), {std::move(connection)}));
                }) {}

bool MarkerServer::Link::has_unread_welcome() const {
  int bytes = 0;
  return ioctl(connection.socket.get(), SIOCOUTQ, &bytes) == 0 && bytes > 0;
}

void MarkerServer::watch(Links::iterator link) {
  link->watch = services_.loop.watch(link->connection.socket.get(),
                                     EventLoop::Trigger::kWhileReadable, [this, link] {
                                       const uint64_t now = os::now_ns();
                                       if (link->account().is_out_of_time(now))
                                         return link->watch.reset();
                                       // The others stay readable, and have the loop's next round.
                                       if (served_in_round_[&link->account()] >= Scheduler::kStepNs)
                                         return;
                                       const Account* account = &link->account();
                                       if (!serve(*link)) close(link);
                                       served_in_round_[account] += os::now_ns() - now;
                                     });
}

void MarkerServer::close(Links::iterator link) {
  link->watch.reset();
  if (link->process) link->process->close_session(link->session.get());
  shutdown(link->connection.socket.get(), SHUT_RDWR);
  if (link->has_unread_welcome())
    closed_.push_back({.connection = std::move(link->connection), .last_sent = link->last_sent});
  links_.erase(link);
}

bool MarkerServer::sweep_links() {
  const uint64_t now = os::now_ns();
  bool any_waits = false;
  served_in_round_.clear();
  for (auto next = links_.begin(); next != links_.end();) {
    const auto link = next++;
    if (!link->watch && !link->account().is_out_of_time(now)) watch(link);
    any_waits = any_waits || !link->watch;
    if (link->process && link->process->finished_ns()) close(link);
  }
  if (now > swept_ns_ + closed_.size() * os::kMillisecond) {
    swept_ns_ = now;
    closed_.remove_if([](const Link& link) { return !link.has_unread_welcome(); });
  }
  return any_waits;
}

bool MarkerServer::serve(Link& link) {
  const TimeSlice slice(services_.scheduler, link.account());
  for (const os::Deadline deadline = services_.scheduler.deadline(); !deadline.has_passed();) {
    // Its first marker waits anyway, and its first call is then counted on all of its threads.
    if (link.process && link.process->is_attaching(os::now_ns())) break;
    opstat_hello hello{};
    const auto received = os::receive_message(link.connection.socket.get(), hello);
    if (!received) return received.error().code == EAGAIN;
    if (link.process) link.process->wake();
    if (received->bytes == 1) continue;  // only to wake us
    if (hello.magic != OPSTAT_MAGIC || hello.version == 0 || !answer(link, hello)) return false;
  }
  return true;
}

bool MarkerServer::answer(Link& link, const opstat_hello& hello) {
  if (!link.process) return hello.kind == OPSTAT_HELLO_PROCESS && welcome_process(link, hello);
  if (!link.session) return false;
  if (hello.kind == OPSTAT_HELLO_THREAD)
    return !link.has_unread_welcome() && welcome_thread(link, hello);
  if (hello.kind != OPSTAT_HELLO_RINGLESS) return false;
  link.process->note_ringless(hello.tid,
                              hello.cause == OPSTAT_CANNOT_MAP
                                  ? "the program has no room to map a ring; raise its `ulimit -v`, "
                                    "or with mlockall its `ulimit -l`"
                                  : "the daemon was too slow to give out a ring");
  return true;
}

// Without descriptors it is a refusal.
bool MarkerServer::send(Link& link, opstat_welcome welcome, std::vector<int> fds) const {
  const TickClock& clock = services_.clock;
  link.last_sent.reset();
  link.last_sent =
      link.connection.account->take(Resource::kDescriptors, fds.size()).value_or(nullptr);
  if (!link.last_sent) fds.clear();
  welcome.magic = OPSTAT_MAGIC;
  welcome.version = OPSTAT_VERSION;
  welcome.status = fds.empty() ? OPSTAT_REFUSED : OPSTAT_ACCEPTED;
  welcome.clock = clock.uses_cpu_counter() ? OPSTAT_CLOCK_CPU : OPSTAT_CLOCK_KERNEL;
  welcome.ticks_per_second = static_cast<uint64_t>(1e9 / clock.ns_per_tick());
  return os::send_message(link.connection.socket.get(), welcome, fds).has_value();
}

bool MarkerServer::welcome_process(Link& link, const opstat_hello& hello) {
  const Connection& connection = link.connection;
  auto process = registry_.admit(connection.peer.pid, connection.identity, *connection.account);
  if (!process) {
    log::debug(fmt::format("refused process {}: {}", connection.peer.pid, process.error().message));
    return false;
  }
  link.process = std::move(*process);
  const TimeSlice slice(services_.scheduler, link.account());
  const auto memory = link.process->open_session(hello, link.session);
  // Refused for a limit, it is to ask again, which it does only on a new link.
  if (!memory) return send(link, {}, {}) && memory.error().code != EAGAIN;
  opstat_welcome welcome{};
  std::vector<int> fds{memory->session.get()};
  if (memory->pool) {
    welcome.capabilities = OPSTAT_CAN_POOL;
    fds.push_back(*memory->pool);
  }
  return send(link, welcome, fds) && link.last_sent;
}

bool MarkerServer::welcome_thread(Link& link, const opstat_hello& hello) {
  Process& process = *link.process;
  // In case an earlier thread with this id has ended.
  if (const auto family = registry_.family_of(process)) family->collect_records();
  const auto grant = process.attach_thread(hello, link.connection.peer.uid, link.session);
  if (!grant) {
    process.note_ringless(hello.tid, grant.error().message);
    return send(link, {}, {});
  }
  opstat_welcome welcome{};
  welcome.bytes = grant->ring_bytes;
  for (const collectors::GroupSpec& group : process.plan().groups.groups) {
    if (grant->counters.empty()) break;
    welcome.groups[welcome.group_count++] = {static_cast<uint8_t>(group.codes.size()),
                                             static_cast<uint8_t>(group.turn)};
  }
  // A marker that asks the kernel for the time reads its counters by read() too.
  if (process.plan().by_register && services_.clock.uses_cpu_counter())
    welcome.capabilities = hello.capabilities & OPSTAT_CAN_READ_REGISTERS;
  std::vector<int> fds = grant->counters;
  fds.insert(fds.begin(), grant->ring.get());
  const bool sent = send(link, welcome, fds);
  if (!link.last_sent)
    process.note_ringless(hello.tid, "its user has reached opstatd's limit of descriptors");
  return sent;
}

}  // namespace opstat::daemon
