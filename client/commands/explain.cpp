// `opstat explain` is `run` or `report`, with each layer set against the machine's limits.
#include <unistd.h>

#include "client/commands/commands.h"
#include "client/commands/output.h"
#include "client/launch/dram_bytes.h"
#include "collectors/events/event.h"

namespace opstat::client {
namespace {

// CPU time tells each op's threads, and its timer takes the samples that tell the kernels. Other
// hardware events are not counted unasked, since reading them would lengthen the ops.
std::string events_to_explain(const std::string& given) {
  if (given.empty())
    return has_code_for_dram_bytes() ? "task-clock,page-faults,dram-bytes"
                                     : "task-clock,page-faults";
  return with_cpu_time(given);
}

}  // namespace

std::string with_cpu_time(const std::string& events) {
  const auto parsed = collectors::parse_events(events);
  const auto is_cpu_time = [](const collectors::Event& event) {
    return event.code.is_task_clock();
  };
  return !parsed || std::ranges::any_of(*parsed, is_cpu_time) ? events : events + ",task-clock";
}

int explain_command(RunOptions options, const std::string& capture, const ProcessChoice& chosen,
                    Query query) {
  query.explains = true;
  query.sort = SortKey::gain();
  if (options.command.empty()) {
    const int status = report_command(capture, chosen, options.daemon.remote, query);
    const bool is_script = capture.ends_with(".py");
    if (status != 0 && (is_script || access(capture.c_str(), X_OK) == 0)) {
      print_notes({fmt::format("A command goes after two dashes: opstat explain -- {}{}",
                               is_script ? "python " : "", capture)});
    }
    return status;
  }
  options.counting.events = events_to_explain(options.counting.events);
  if (const auto valid = check_run(options, query); !valid)
    return complain(valid.error(), kBadUsage);
  auto roofs = kept_or_new_roofs();
  if (!roofs) return complain(roofs.error(), kOwnFailure);
  options.roofs = std::move(*roofs);
  return run_checked(options, query);
}

}  // namespace opstat::client
