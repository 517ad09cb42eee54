// `opstat record`: a capture of a process that runs already.
#include <csignal>
#include <thread>

#include "client/commands/commands.h"
#include "client/commands/output.h"
#include "client/commands/recording.h"
#include "client/launch/chosen_daemon.h"
#include "client/render/table/notes.h"

namespace opstat::client {
namespace {

// The first of these signals ends the recording properly, and a second one ends us.
class Interruption {
 public:
  Interruption() {
    sigemptyset(&signals_);
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals_, number);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  void call_on_signal(std::function<void()> stop) {
    waiter_ = std::jthread([this, stop = std::move(stop)](const std::stop_token& ended) {
      const timespec patience{0, 20'000'000};
      while (sigtimedwait(&signals_, nullptr, &patience) < 0) {
        if (ended.stop_requested()) return;
      }
      pthread_sigmask(SIG_UNBLOCK, &signals_, nullptr);
      stop();
      while (!ended.stop_requested()) nanosleep(&patience, nullptr);
    });
  }

 private:
  sigset_t signals_{};
  std::jthread waiter_;
};

}  // namespace

int record_command(uint32_t pid, const RecordOptions& options) {
  Interruption interruption;  // before any thread is started
  if (const auto only = pid ? pid : only_process(options.daemon)) {
    pid = *only;
  } else {
    return complain(only.error(), exit_code_of(only.error()));
  }
  const auto capture = Capture::open(options.output, {});
  if (!capture) return complain(capture.error(), kFailed);
  const auto daemon = options.last_ns ? ChosenDaemon::that_knows(pid, options.daemon)
                                      : ChosenDaemon::for_watching(pid, options.daemon);
  if (!daemon) return complain(daemon.error(), kFailed);

  const auto ready = [&](auto stop) {
    interruption.call_on_signal(std::move(stop));
    if (isatty(STDERR_FILENO) && !options.last_ns)
      fmt::print(stderr, "Recording process {}; Ctrl-C ends it.\n", pid);
  };
  const Recorded recorded = record_into(**capture, daemon->endpoint, pid, options, ready, true);
  if (!recorded.stream) complain(recorded.stream.error(), kFailed);
  if (!recorded.stream && recorded.bytes == 0) return exit_code_of(recorded.stream.error());
  if (!recorded.report) return complain(recorded.report.error(), kFailed);
  if (recorded.report->processes().empty()) return 0;
  fmt::print(stderr, "{}\n{}", recorded.summary(options.output),
             process_notes(recorded.report->processes(0)).text());
  return 0;
}

}  // namespace opstat::client
