#include "client/launch/counted_run.h"

#include <future>

#include "client/capture/capture.h"
#include "client/connect/connection.h"
#include "client/launch/adapters.h"
#include "client/launch/child.h"
#include "client/launch/gpu_capture.h"
#include "client/launch/iree.h"
#include "client/model/ranking.h"
#include "collectors/callgrind/options.h"
#include "collectors/events/event.h"
#include "os/procfs.h"
#include "os/text.h"

namespace opstat::client {
namespace {

std::vector<std::string> command_line_of(const RunOptions& options) {
  constexpr size_t kMostBytes = 65'536;
  std::vector<std::string> words;
  size_t bytes = 0;
  for (const std::string& word : options.command) {
    bytes += word.size() + 1;
    words.push_back(bytes > kMostBytes ? "..." : os::valid_utf8(word));
    if (bytes > kMostBytes) break;
  }
  return words;
}

// With a capture, the records go there and it has no report.
RunOutcome count_with_daemon(RunOptions options, const Query& query, Environment environment,
                             Capture* capture) {
  const auto iree_libraries = prepare_iree(options, environment);
  const auto daemon = ChosenDaemon::choose(options.daemon);
  if (!daemon) return {fail(daemon.error()), {}};
  environment.use_daemon(daemon->endpoint.folder);
  auto child =
      add_adapters(environment, options.counting.mode == "off" ? "none" : options.adapter)
          .and_then([&] { return Child::fork_held(options.command, environment.entries()); });
  if (!child) return {fail(child.error()), {}};

  v1::RunRequest request;
  const auto pid = static_cast<uint32_t>(child->pid());
  request.set_pid(pid);
  request.set_command(os::valid_utf8(os::split(options.command.front(), '/').back()));
  request.set_start_ticks(os::task_stat(pid, pid).value_or(os::TaskStat{}).start_ticks);
  describe(options.counting, *request.mutable_options());
  request.set_code_detail(code_detail_for(query));
  *request.mutable_rows() = rows_for(query);
  RunOutcome outcome;
  if (!capture) {
    outcome.report = count_run(daemon->endpoint, request, [&] { outcome.status = child->run(); });
    return outcome;
  }
  v1::RecordRequest recording;
  *recording.mutable_run() = request;
  describe(options.bounds, recording);
  if (!daemon->endpoint.is_remote()) capture->read_generated_code();
  std::promise<bool> executed;
  const auto recorded = record(
      daemon->endpoint, recording,
      [&](uint64_t) { outcome.status = child->run([&](bool well) { executed.set_value(well); }); },
      [&, runs = executed.get_future().share()](const std::string& bytes) {
        if (runs.get()) capture->add(bytes);
        return true;
      });
  if (!recorded) outcome.report = fail(recorded.error());
  return outcome;
}

RunOutcome count_in(const Environment& environment, const RunOptions& options, const Query& query,
                    bool traced) {
  const std::vector<std::string> words = command_line_of(options);
  if (!options.simulate && options.output.empty() && !options.bounds.any() && !traced &&
      !query.lists_inferences() && !query.needs_limits() && query.by != kByAddress) {
    RunOutcome outcome = count_with_daemon(options, query, environment, nullptr);
    if (outcome.report) outcome.report->mutable_command_line()->Add(words.begin(), words.end());
    return outcome;
  }
  const auto opened =
      Capture::open(options.output, words, traced ? profile::Replay(tracing()) : replay_for(query));
  if (!opened) return {fail(opened.error()), {}};
  Capture& capture = **opened;
  if (options.roofs) capture.use_roofs(*options.roofs);
  RunOutcome outcome = options.simulate ? simulate_command(options, capture)
                                        : count_with_daemon(options, query, environment, &capture);
  outcome.capture = capture.finish(failure_of(outcome.status.value_or(0).value_or(0)));
  if (outcome.report) outcome.report = capture.report(query);
  outcome.traces = traces_of(capture.replay());
  return outcome;
}

}  // namespace

Result<> prepare_options(RunOptions& options, const Query& query) {
  if (options.simulate && options.counting.events.empty())
    options.counting.events = collectors::kSimulatedEvents;
  if (options.simulate && options.bounds.duration_ns)
    return fail("--simulate has no times, which --duration needs");
  if (options.simulate && !options.counting.mode.empty() && options.counting.mode != "exact")
    return fail("--simulate and --mode {} exclude each other", options.counting.mode);
  if (options.simulate && options.counting.every > 1)
    return fail("--simulate and --every exclude each other");
  if (options.simulate && query.is_of_code())
    return fail("--simulate takes no samples, which --by {} needs", query.by->name);
  // The report's warm-up would count only the marked inferences, and the capture's all.
  if (!options.gpu_capture.empty() && options.counting.every > 1)
    return fail("--gpu-capture and --every exclude each other");
  if (const auto caches = collectors::cache_options(options.cache); !caches)
    return fail(caches.error());
  const auto events = collectors::parse_events(options.counting.events);
  if (!events) return fail(events.error());
  std::vector<std::string> names;
  for (const collectors::Event& event : *events) names.push_back(event.name);
  return check_sort(query, names);
}

RunOutcome count_command(const RunOptions& options, const Query& query, bool traced) {
  Environment environment;
  if (options.gpu_capture.empty()) return count_in(environment, options, query, traced);
  const auto gpu =
      GpuCapture::open(options.gpu_capture,
                       options.has_warmup ? std::optional(options.bounds.warmup) : std::nullopt);
  if (!gpu) return {fail(gpu.error()), {}};
  if (const auto added = (*gpu)->add_bridge(environment); !added) return {fail(added.error()), {}};
  RunOutcome outcome = count_in(environment, options, query, traced);
  outcome.gpu_capture = (*gpu)->finish();
  if (outcome.report) GpuCapture::admit_own_work(*outcome.report);
  return outcome;
}

}  // namespace opstat::client
