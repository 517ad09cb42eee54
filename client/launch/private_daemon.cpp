#include "client/launch/private_daemon.h"

#include <poll.h>

#include <csignal>
#include <filesystem>

#include "client/connect/discovery.h"
#include "os/procfs.h"
#include "os/socket.h"
#include "os/spawn.h"

namespace opstat::client {

Result<std::unique_ptr<PrivateDaemon>> PrivateDaemon::start(bool sudo) {
  auto folder = make_private_folder();
  if (!folder) return fail(folder.error());
  auto daemon = std::make_unique<PrivateDaemon>(*folder);
  auto broker = sudo ? daemon->start_broker_with_sudo() : os::Fd();
  if (!broker) return fail(broker.error());
  auto lifeline = os::socket_pair(SOCK_SEQPACKET);
  if (!lifeline) return fail(lifeline.error());

  // It counts nothing but the run, which brings its own mode.
  std::vector<std::string> command{os::program_folder() + "/opstatd",
                                   "--dir",
                                   *folder,
                                   "--mode=off",
                                   "--log-level=error",
                                   "--parent-fd=3"};
  os::SpawnOptions options{{lifeline->second.get()}};
  if (*broker) {
    command.emplace_back("--broker-fd=4");
    options.fds.push_back(broker->get());
  }
  const auto pid = os::spawn(command, options);
  if (!pid) return fail(pid.error());
  daemon->pid_ = *pid;
  daemon->lifeline_ = std::move(lifeline->first);
  lifeline->second.reset();

  char ready = 0;
  const auto received = os::receive_message(daemon->lifeline_.get(), ready);
  if (!received || received->bytes == 0) return fail("opstatd did not start");
  return daemon;
}

Result<os::Fd> PrivateDaemon::start_broker_with_sudo() const {
  const std::string path = folder_ + "/broker.sock";
  const auto listener = os::listen_at(path, SOCK_SEQPACKET);
  if (!listener) return fail(listener.error());
  const auto sudo = os::spawn({"sudo", os::program_folder() + "/opstat-broker", "--connect", path},
                              {.fds = {}, .background = false});
  if (!sudo) return fail(sudo.error());
  os::wait_for(*sudo);
  unlink(path.c_str());
  while (os::Fd socket{accept4(listener->get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
    if (const auto peer = os::peer_of(socket.get()); peer && peer->uid == 0) return socket;
  }
  return fail("sudo did not start opstat-broker");
}

PrivateDaemon::~PrivateDaemon() {
  if (pid_) {
    constexpr int kPatienceMs = 2000;
    shutdown(lifeline_.get(), SHUT_WR);
    pollfd closed{lifeline_.get(), POLLIN, 0};
    if (poll(&closed, 1, kPatienceMs) <= 0) kill(pid_, SIGKILL);
    os::wait_for(pid_);
  }
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

}  // namespace opstat::client
