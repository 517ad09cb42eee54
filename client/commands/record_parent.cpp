// `opstat record-parent`, which opstat.profile() starts for each block. It records its parent.
//
//   0  A socket. Once counting has begun, this writes "own FOLDER" or "shared FOLDER" to it, for
//      the daemon's kind and place. The recording ends when the socket has a byte or is closed.
//   1  The capture.
//   3  The parent's own descriptor of /proc/self/mem, since Yama would not let a child open that.
#include <fcntl.h>
#include <sys/socket.h>

#include <thread>

#include "client/commands/commands.h"
#include "client/commands/output.h"
#include "client/commands/recording.h"
#include "client/connect/container_pids.h"
#include "os/variables.h"

namespace opstat::client {

int record_parent_command(RecordOptions options) {
  constexpr int kParentsMemory = 3;
  if (fcntl(kParentsMemory, F_SETFD, FD_CLOEXEC) == 0) options.memory_fd = kParentsMemory;
  CountingOptions& counting = options.counting;
  if (!counting.events.empty()) counting.events = with_cpu_time(counting.events);
  const auto parent = static_cast<uint32_t>(getppid());
  const auto capture = Capture::open("-", {});
  if (!capture) return complain(capture.error(), kFailed);
  const auto daemon = ChosenDaemon::for_watching(parent, options.daemon);
  if (!daemon) return complain(daemon.error(), kFailed);
  const bool is_service = daemon->endpoint.folder == os::service_folder() && !daemon->started;
  const uint32_t pid = is_service ? services_pid_for(parent) : parent;

  std::jthread waiter;
  const auto ready = [&](std::function<void()> stop) {
    const std::string line = (daemon->started ? "own " : "shared ") + daemon->endpoint.folder;
    send(STDIN_FILENO, line.data(), line.size(), MSG_NOSIGNAL);
    waiter = std::jthread([stop = std::move(stop)](const std::stop_token& ended) {
      const std::stop_callback wake(ended, [] { shutdown(STDIN_FILENO, SHUT_RD); });
      char byte = 0;
      while (recv(STDIN_FILENO, &byte, 1, 0) < 0 && errno == EINTR) {
      }
      if (!ended.stop_requested()) stop();
    });
  };
  const Recorded recorded = record_into(**capture, daemon->endpoint, pid, options, ready);
  if (!recorded.stream) return complain(recorded.stream.error(), kFailed);
  return recorded.report ? 0 : complain(recorded.report.error(), kFailed);
}

}  // namespace opstat::client
