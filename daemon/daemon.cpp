#include "daemon/daemon.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/capability.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include <thread>

#include "daemon/loop/log.h"
#include "os/text.h"

namespace opstat::daemon {
namespace {

constexpr const char* kLockFile = "/lock";

// The lock lasts as long as the descriptor, so a killed daemon leaves none behind. It is on a file
// that only the daemon's user can open, since anybody could lock the folder.
Result<os::Fd> claim_folder(const std::string& dir) {
  if (mkdir(dir.c_str(), 0755) != 0 && errno != EEXIST) {
    return fail_errno(fmt::format("cannot make {} (--dir chooses another folder)", dir));
  }
  os::Fd lock(open((dir + kLockFile).c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!lock && errno != EACCES) return fail_errno("cannot write in the folder " + dir);
  // One of the first release has no such lock.
  if (os::connect_to(dir + "/api.sock", SOCK_STREAM) ||
      (lock && flock(lock.get(), LOCK_EX | LOCK_NB) != 0))
    return fail("another opstatd serves {}", dir);
  if (!lock) return fail_errno("cannot write in the folder " + dir, EACCES);
  return lock;
}

void raise_limits() {
  for (const auto resource : {RLIMIT_NOFILE, RLIMIT_MEMLOCK}) {
    rlimit limit{};
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
}

// It keeps its capabilities, for drop_capabilities() to choose among.
Result<> become(uid_t user) {
  if (cap_setgroups(user, 0, nullptr) != 0 || cap_setuid(user) != 0)
    return fail_errno("cannot change to another user, which takes CAP_SETUID and CAP_SETGID");
  return {};
}

// Capabilities belong to a thread, so this must come before any other is started. A daemon that
// root starts by hand keeps the right to lock its rings in memory; the service has a limit instead.
// Returns whether it has that right.
Result<bool> drop_capabilities() {
  const std::unique_ptr<std::remove_pointer_t<cap_t>, decltype(&cap_free)> held(cap_get_proc(),
                                                                                cap_free);
  cap_flag_value_t may_lock = CAP_CLEAR;
  cap_get_flag(held.get(), CAP_IPC_LOCK, CAP_PERMITTED, &may_lock);
  cap_clear(held.get());
  const cap_value_t lock = CAP_IPC_LOCK;
  for (const cap_flag_t set : {CAP_PERMITTED, CAP_EFFECTIVE})
    cap_set_flag(held.get(), set, 1, &lock, may_lock);
  if (cap_set_proc(held.get()) != 0) return fail_errno("cannot give up capabilities");
  return may_lock == CAP_SET;
}

// The one that systemd has passed, or else a new one, whose file is then added to `made`.
Result<os::Fd> listener_at(const std::string& path, int type, std::vector<std::string>& made) {
  for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + sd_listen_fds(0); ++fd) {
    if (sd_is_socket_unix(fd, type, 1, nullptr, 0) <= 0) continue;
    fcntl(fd, F_SETFL, O_NONBLOCK);
    return os::Fd(fd);
  }
  made.push_back(path);
  return os::listen_at(path, type);
}

Result<os::Fd> reach_broker(const Settings& settings) {
  if (settings.broker_fd >= 0) return os::Fd(settings.broker_fd);
  return settings.broker_socket.empty() ? broker::Client::start_broker()
                                        : broker::Client::connect(settings.broker_socket);
}

// It is no reason not to start: the kubelet may not have made the folder yet.
void check_container_logs(const std::string& folder) {
  if (folder.empty() || access((folder + "/").c_str(), R_OK) == 0) return;
  const int code = errno;
  log::warn(fail_errno("pods have no names until it can read " + os::printable(folder), code)
                .value()
                .message);
}

Result<> run(const Settings& settings, std::vector<std::string>& made) {
  const ControlOptions& options = settings.front;
  auto markers = listener_at(options.dir + "/markers.sock", SOCK_SEQPACKET, made);
  if (!markers) return fail(markers.error());
  auto api = listener_at(options.dir + "/api.sock", SOCK_STREAM, made);
  if (!api) return fail(api.error());
  auto broker = reach_broker(settings);
  if (!broker) return fail(broker.error());
  if (auto changed = settings.user ? become(*settings.user) : Result<>(); !changed) return changed;
  const Result<bool> may_lock_memory = drop_capabilities();
  if (!may_lock_memory) return fail(may_lock_memory.error());
  check_container_logs(options.config.fixed.container_logs);

  os::Fd signals = catch_signals();
  Counting::Options fixed = options.config.fixed;
  fixed.is_private = options.parent_fd >= 0;
  fixed.may_lock_memory = *may_lock_memory;
  Counting counting(fixed, options.config.counting, std::move(*broker), std::move(*markers));
  counting.accounts.set_limits(options.config.limits);
  std::optional<Result<>> outcome;
  const std::jthread front([&] {
    Result<> served = run_control_thread(options, std::move(signals), std::move(*api), counting);
    counting.loop.call([&] { outcome = std::move(served); });
  });
  while (!outcome) counting.run_once();
  return *outcome;
}

}  // namespace

Result<> serve(const Settings& settings) {
  const ControlOptions& options = settings.front;
  // With systemd's sockets, the folder is root's and there is one daemon only.
  const auto folder = sd_listen_fds(0) > 0 ? os::Fd() : claim_folder(options.dir);
  if (!folder) return fail(folder.error());
  raise_limits();
  if (options.parent_fd >= 0) fcntl(options.parent_fd, F_SETFD, FD_CLOEXEC);

  // Each arena takes 64 MB of addresses, and there is a thread for each request.
  mallopt(M_ARENA_MAX, 4);  // NOLINT(concurrency-mt-unsafe)
  std::vector<std::string> made;
  if (*folder) made.push_back(options.dir + kLockFile);
  Result<> outcome = run(settings, made);
  for (; !made.empty(); made.pop_back()) unlink(made.back().c_str());
  if (options.parent_fd >= 0) rmdir(options.dir.c_str());
  return outcome;
}

}  // namespace opstat::daemon
