// `opstat record`: a capture of a process that runs already.
#include <csignal>
#include <thread>

#include "client/capture/capture.h"
#include "client/commands/commands.h"
#include "client/commands/output.h"
#include "client/connect/connection.h"
#include "client/formats/numbers.h"
#include "client/formats/table_notes.h"
#include "client/launch/chosen_daemon.h"
#include "os/clock.h"
#include "os/text.h"

namespace opstat::client {
namespace {

v1::RecordRequest request_for(uint32_t pid, const RecordOptions& options) {
  v1::RecordRequest request;
  describe(options.bounds, request);
  if (options.last_ns) {
    request.mutable_past()->set_pid(pid);
    request.mutable_past()->set_duration_ns(options.last_ns);
  } else {
    request.mutable_running()->set_pid(pid);
    describe(options.counting, *request.mutable_running()->mutable_options());
  }
  return request;
}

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

std::string summary_of(const v1::Report& report, const std::string& path, uint64_t bytes) {
  if (report.processes().empty()) return "";
  const v1::Process& process = report.processes(0);
  std::string text = fmt::format(
      "Wrote {}: {} in {}{}, {} kB.\n", os::printable(path), plural(process.calls(), "call"),
      duration_text(static_cast<double>(report.duration_ns())),
      process.lost_calls() ? fmt::format(", and {} lost", process.lost_calls()) : "",
      (bytes + 999) / 1000);
  return text + process_notes(process).text();
}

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

  const Result<> recorded = record(
      daemon->endpoint, request_for(pid, options),
      [&](uint64_t id) {
        interruption.call_on_signal(
            [id, endpoint = daemon->endpoint] { stop_recording(endpoint, id); });
        if (isatty(STDERR_FILENO) && !options.last_ns)
          fmt::print(stderr, "Recording process {}; Ctrl-C ends it.\n", pid);
      },
      [&](const std::string& bytes) {
        (*capture)->add(bytes);
        return (*capture)->can_write();
      });
  const uint64_t bytes = (*capture)->file().has_value() ? (*capture)->file()->bytes() : 0;
  if (!recorded) complain(recorded.error(), kFailed);
  if (!recorded && bytes == 0) return exit_code_of(recorded.error());
  const auto report = (*capture)->finish().and_then([&] { return (*capture)->report({}); });
  if (!report) return complain(report.error(), kFailed);
  fmt::print(stderr, "{}", summary_of(*report, options.output, bytes));
  return 0;
}

}  // namespace opstat::client
