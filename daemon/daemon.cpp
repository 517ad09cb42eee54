#include "daemon/daemon.h"

#include <fcntl.h>
#include <sys/capability.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include <csignal>

#include "daemon/attach/marker_server.h"
#include "daemon/broker/client.h"
#include "daemon/log.h"
#include "daemon/serve/api_server.h"

namespace opstat::daemon {
namespace {

using Trigger = EventLoop::Trigger;

// The lock lasts as long as the descriptor, so a killed daemon leaves none behind.
Result<os::Fd> claim_folder(const std::string& dir) {
  if (mkdir(dir.c_str(), 0755) != 0 && errno != EEXIST) {
    return fail_errno(fmt::format("cannot make {} (--dir chooses another folder)", dir));
  }
  os::Fd folder(open(dir.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder) return fail_errno("cannot open the folder " + dir);
  if (flock(folder.get(), LOCK_EX | LOCK_NB) != 0) return fail("another opstatd serves {}", dir);
  return folder;
}

void raise_limits() {
  for (const auto resource : {RLIMIT_NOFILE, RLIMIT_MEMLOCK}) {
    rlimit limit{};
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
}

// Capabilities belong to a thread, so this must come before any other is started. A daemon that
// root starts by hand keeps the right to lock its rings in memory; the service has a limit instead.
Result<> drop_capabilities() {
  const std::unique_ptr<std::remove_pointer_t<cap_t>, decltype(&cap_free)> held(cap_get_proc(),
                                                                                cap_free);
  cap_flag_value_t may_lock = CAP_CLEAR;
  cap_get_flag(held.get(), CAP_IPC_LOCK, CAP_PERMITTED, &may_lock);
  cap_clear(held.get());
  const cap_value_t lock = CAP_IPC_LOCK;
  for (const cap_flag_t set : {CAP_PERMITTED, CAP_EFFECTIVE})
    cap_set_flag(held.get(), set, 1, &lock, may_lock);
  if (cap_set_proc(held.get()) != 0) return fail_errno("cannot give up capabilities");
  return {};
}

os::Fd catch_stop_signals() {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return os::Fd(signalfd(-1, &signals, SFD_CLOEXEC));
}

Result<> run(const Settings& settings, os::Fd broker_socket, os::Fd markers, os::Fd api) {
  const os::Fd signals = catch_stop_signals();
  EventLoop loop;
  broker::Client broker(std::move(broker_socket));
  TickClock clock(!settings.kernel_clock && TickClock::cpu_counter_is_stable());
  RingBudget ring_budget;
  FlightBudget flight_budget(settings.flight_recorder_mb << 20);
  collectors::Binaries binaries(
      [&](const os::FileRequest& file) { return broker.open_file(file); });
  const Services services{loop, broker, clock, ring_budget, flight_budget, binaries};
  Registry registry(services, settings.counting);
  Subscriptions subscriptions(registry);
  MarkerServer marker_server(std::move(markers), services, registry);
  const ApiServer api_server(std::move(api), loop, subscriptions);

  std::optional<Result<>> outcome;
  const auto stop = [&] { outcome = Result<>{}; };
  const std::array watches{
      loop.watch(broker.fd(), Trigger::kWhileReadable,
                 [&] { outcome = outcome.value_or(fail("opstat-broker has ended")); }),
      loop.watch(signals.get(), Trigger::kWhileReadable, stop),
      loop.watch(settings.parent_fd, Trigger::kWhileReadable, stop)};

  log::info(fmt::format("listening in {}", settings.dir));
  if (settings.parent_fd >= 0) {
    static_cast<void>(os::send_message(settings.parent_fd, '\n'));
  } else {
    sd_notify(0, "READY=1");
  }
  for (int timeout_ms = -1; !outcome;) {
    loop.run_once(timeout_ms);
    timeout_ms = registry.pump();
    marker_server.close_finished();
    subscriptions.notify_ended();
  }
  return *outcome;
}

}  // namespace

Result<> serve(const Settings& settings) {
  const auto folder = claim_folder(settings.dir);
  if (!folder) return fail(folder.error());
  const std::string markers_path = settings.dir + "/markers.sock";
  const std::string api_path = settings.dir + "/api.sock";
  raise_limits();
  if (settings.parent_fd >= 0) fcntl(settings.parent_fd, F_SETFD, FD_CLOEXEC);

  auto broker = settings.broker_fd < 0 ? broker::Client::start_broker()
                                       : Result<os::Fd>(os::Fd(settings.broker_fd));
  if (!broker) return fail(broker.error());
  auto markers = os::listen_at(markers_path, SOCK_SEQPACKET);
  if (!markers) return fail(markers.error());
  auto api = os::listen_at(api_path, SOCK_STREAM);
  if (!api) return fail(api.error());

  Result<> outcome = drop_capabilities().and_then(
      [&] { return run(settings, std::move(*broker), std::move(*markers), std::move(*api)); });
  unlink(markers_path.c_str());
  unlink(api_path.c_str());
  if (settings.parent_fd >= 0) rmdir(settings.dir.c_str());
  return outcome;
}

}  // namespace opstat::daemon
