#include "client/commands/watching.h"

#include "client/connect/gather.h"
#include "client/render/formatting.h"

namespace opstat::client {

Result<> prepare_watching(ProcessChoice& chosen, const WatchOptions& options, const Query& query) {
  if (query.breakdown().is_of_inferences()) {
    return fail(
        "an interval has only sums; `opstat report --by {}` lists the slowest of the last 60 s",
        query.by->name);
  }
  const bool is_private = options.daemon.private_daemon || options.daemon.sudo;
  const CountingOptions& counting = options.counting;
  const bool changes_counting = !counting.events.empty() || !counting.mode.empty() ||
                                !counting.scope.empty() || counting.every > 0;
  if (!is_private && !changes_counting) find_workers(options.daemon.remote, chosen);
  if (chosen.is_of_several() && (changes_counting || is_private)) {
    return fail(
        "-e, --mode, --scope, --every, --private and --sudo take one process, and --pid names {}",
        chosen.pids().size());
  }
  return check_choices(query);
}

uint32_t any_pid(const ProcessChoice& chosen) {
  const auto found =
      std::ranges::find_if(chosen.pids(), [&](uint32_t pid) { return !chosen.is_master(pid); });
  return found == chosen.pids().end() ? 0 : *found;
}

v1::WatchRequest watch_request(const ProcessChoice& chosen, const WatchOptions& options) {
  v1::WatchRequest request;
  request.set_pid(chosen.only_pid());
  request.set_interval_ns(options.interval_ns);
  describe(options.counting, *request.mutable_options());
  return request;
}

}  // namespace opstat::client
