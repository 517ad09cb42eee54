// Connections and messages to markers.sock, against the daemon's own counting and a real broker.
#include <opstat/abi.h>
#include <sys/un.h>

#include <thread>

#include "daemon/broker/server.h"
#include "daemon/counting.h"
#include "daemon/loop/log.h"
#include "tests/fuzz/target.h"

namespace opstat::fuzz {
namespace {

using daemon::Resource;

// It lasts over all inputs, so that what one leaves behind shows.
struct Daemon {
  Daemon() {
    daemon::log::start();
    daemon::log::set_level("error");
    auto sockets = os::socket_pair(SOCK_SEQPACKET).value();
    std::thread([own = std::move(sockets.second)] {
      for (const broker::Server server(std::nullopt); server.answer(own.get());) {
      }
    }).detach();
    os::Fd listener(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0));
    // Without a name, the kernel makes one up.
    expect(bind(listener.get(), any(), sizeof(sa_family_t)) == 0 &&
               listen(listener.get(), 64) == 0 &&
               getsockname(listener.get(), any(), &address_bytes) == 0,
           "it can listen");
    counting.emplace(daemon::Counting::Options{},
                     daemon::CountingOptions{collectors::parse_events("minor-faults").value()},
                     std::move(sockets.first), std::move(listener));
    daemon::Limits limits;
    limits[Resource::kConnections] = 4;
    limits[Resource::kRingMemory] = 1;
    counting->accounts.set_limits(limits);
  }

  sockaddr* any() { return reinterpret_cast<sockaddr*>(&address); }

  void forget_all() {
    for (const auto& process : counting->registry.find({}, 0))
      counting->registry.forget(*counting->registry.family_of(*process));
  }

  sockaddr_un address{AF_UNIX, {}};
  socklen_t address_bytes = sizeof address;
  std::optional<daemon::Counting> counting;
};

void send_hello(Bytes& bytes, int socket) {
  const uint8_t way = bytes.next();
  opstat_hello hello{OPSTAT_MAGIC,
                     1,
                     static_cast<uint16_t>(way % 4),
                     bytes.number32(),
                     way & 4 ? bytes.number32() : static_cast<uint32_t>(gettid()),
                     bytes.number32(),
                     0};
  if (way >= 224) hello = bytes.next<opstat_hello>();
  const std::array fds{socket};
  static_cast<void>(os::send_bytes(socket,
                                   std::as_bytes(std::span(&hello, 1))
                                       .first(way & 8 ? bytes.next() % sizeof hello : sizeof hello),
                                   std::span(fds).first(way == 223)));
}

void read_welcome(Bytes& bytes, int socket) {
  opstat_welcome welcome{};
  const auto received = os::receive_message(socket, welcome, 4);
  if (!received || received->bytes == 0) return;
  expect((welcome.status == OPSTAT_ACCEPTED) == !received->fds.empty(),
         "only an accepted hello gets descriptors");
  if (received->fds.empty()) return;
  const std::string_view noise = bytes.take(bytes.next() % 16);
  expect(pwrite(received->fds[0].get(), noise.data(), noise.size(), bytes.next()) >= 0,
         "the memory can be written");
}

const Target kHandshake("handshake", [](Bytes bytes) {
  static auto* const kDaemon = new Daemon;
  daemon::Counting& counting = *kDaemon->counting;
  std::array<os::Fd, 6> links;
  while (!bytes.empty()) {
    const uint8_t step = bytes.next();
    os::Fd& link = links[step / 8 % links.size()];
    if (step % 8 == 0 || !link) {
      link = os::Fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0));
      if (connect(link.get(), kDaemon->any(), kDaemon->address_bytes) != 0) link.reset();
    }
    if (step % 8 == 1) read_welcome(bytes, link.get());
    if (step % 8 == 2) shutdown(link.get(), bytes.next() % 3);
    if (step % 8 > 3) send_hello(bytes, link.get());
    if (step == 255) kDaemon->forget_all();
    for (int rounds = step % 4; rounds > 0; --rounds) counting.run_once(0);
  }
  links = {};
  const auto holds_any = [&] {
    for (size_t index = 0; index < daemon::kLimits.size(); ++index) {
      if (counting.accounts.used(static_cast<Resource>(index)) > 0) return true;
    }
    return false;
  };
  for (int rounds = 0; rounds < 4 || holds_any(); ++rounds) {
    expect(rounds < 10'000, "all is given back");
    kDaemon->forget_all();
    counting.run_once(rounds > 8);
  }
});

}  // namespace
}  // namespace opstat::fuzz
