// `opstat top`: connects the live view to a daemon.
#include <csignal>
#include <future>
#include <mutex>

#include "client/commands/commands.h"
#include "client/commands/output.h"
#include "client/commands/recording.h"
#include "client/commands/watching.h"
#include "client/connect/gather.h"
#include "client/render/top/session.h"
#include "client/render/top/terminal.h"

namespace opstat::client {
namespace {

// With a pid it keeps to one daemon. Without, it looks again whenever the watch has ended, since
// each `opstat run` may have a daemon of its own.
class TopDaemon {
 public:
  TopDaemon(const WatchOptions& options, const ProcessChoice& chosen, Endpoint first)
      : options_(options), chosen_(chosen), endpoint_(std::move(first)) {}

  Result<> watch(const v1::WatchRequest& request, const top::Source::Consume& consume,
                 const std::stop_token& stop) {
    if (request.pid() == 0 && chosen_.pids().empty()) {
      const auto daemon = ChosenDaemon::for_watching(0, options_.daemon);
      if (!daemon) return fail(Error{daemon.error().message, EPIPE});
      const std::lock_guard lock(mutex_);
      endpoint_ = daemon->endpoint;
      one_of_several_ = daemon->one_of_several;
    }
    const auto take = [&](v1::Report& report) {
      chosen_.drop_others(report);
      if (!options_.daemon.remote.is_remote()) add_arguments(report);
      return consume(report);
    };
    return watch_reports(endpoint(), request, take, stop);
  }

  Result<std::string> record(uint32_t pid, const std::string& path, const std::stop_token& stop) {
    const auto capture = Capture::open(path, {});
    if (!capture) return fail(capture.error());
    RecordOptions options;
    options.counting = options_.counting;
    // The screen's thread asks for the stop, and must not wait for the daemon.
    std::future<void> stopping;
    std::optional<std::stop_callback<std::function<void()>>> on_stop;
    const Recorded recorded =
        record_into(**capture, endpoint(), pid, options, [&](const auto& end) {
          on_stop.emplace(stop,
                          [&stopping, end] { stopping = std::async(std::launch::async, end); });
        });
    if (!recorded.stream && recorded.bytes == 0) return fail(recorded.stream.error());
    if (!recorded.report) return fail(recorded.report.error());
    if (recorded.report->processes().empty()) return fail("nothing was captured");
    return recorded.summary(path);
  }

  size_t count_processes() {
    v1::GetReportRequest request;
    request.set_brief(true);
    const auto report = get_report(endpoint(), request);
    if (!report) return 0;
    return static_cast<size_t>(std::ranges::count_if(report->processes(), &v1::Process::running));
  }

  std::string remark() const {
    return one_of_several_
               ? "Several daemons count, and this is one; --pid chooses from `opstat ps`."
               : "";
  }

 private:
  Endpoint endpoint() {
    const std::lock_guard lock(mutex_);
    return endpoint_;
  }

  const WatchOptions& options_;
  const ProcessChoice& chosen_;
  std::mutex mutex_;
  Endpoint endpoint_;
  std::atomic<bool> one_of_several_ = false;
};

}  // namespace

int top_command(ProcessChoice processes, const WatchOptions& options, const Query& query) {
  if (!top::is_interactive()) return watch_command(processes, options, query);
  if (const auto valid = prepare_watching(processes, options, query); !valid)
    return complain(valid.error(), kBadUsage);
  const uint32_t pid = any_pid(processes);
  // Before the screen is taken, since sudo may ask for a password.
  const auto chosen = ChosenDaemon::for_watching(pid, options.daemon);
  if (!chosen && (pid || options.daemon.private_daemon || options.daemon.sudo))
    return complain(chosen.error(), kFailed);
  TopDaemon daemon(options, processes, chosen ? chosen->endpoint : Endpoint());

  v1::WatchRequest request = watch_request(processes, options);
  request.mutable_rows()->set_parts(true);
  if (query.stage.value_or(v1::STAGE_ALL) == v1::STAGE_ALL)
    request.mutable_rows()->set_stage(v1::STAGE_ALL);
  const top::Source source{std::bind_front(&TopDaemon::watch, &daemon),
                           std::bind_front(&TopDaemon::record, &daemon),
                           std::bind_front(&TopDaemon::remark, &daemon),
                           std::bind_front(&TopDaemon::count_processes, &daemon)};
  const top::Ending ending = top::run_session(source, request, query, options.count);
  print_notes(ending.recordings);
  if (!ending.result) return complain(ending.result.error(), exit_code_of(ending.result.error()));
  return ending.signal == 0 || ending.signal == SIGINT ? 0 : 128 + ending.signal;
}

}  // namespace opstat::client
