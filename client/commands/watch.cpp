#include <unistd.h>

#include "client/commands/commands.h"
#include "client/commands/output.h"
#include "client/commands/watching.h"
#include "client/render/printer.h"
#include "os/variables.h"

namespace opstat::client {

int watch_command(ProcessChoice chosen, const WatchOptions& options, Query query) {
  if (const auto valid = prepare_watching(chosen, options, query); !valid)
    return complain(valid.error(), kBadUsage);
  const uint32_t pid = any_pid(chosen);
  const auto daemon = ChosenDaemon::for_watching(pid, options.daemon);
  if (!daemon) return complain(daemon.error(), kFailed);
  if (daemon->one_of_several && pid == 0)
    complain({"several daemons are counting, and this watches one; --pid chooses from `opstat ps`"},
             0);
  const Endpoint& endpoint = daemon->endpoint;

  v1::WatchRequest request = watch_request(chosen, options);
  request.set_code_detail(code_detail_for(query));
  *request.mutable_rows() = rows_for(query);
  query.details_without_markers = request.pid() != 0;
  query.sums_processes = chosen.is_of_several();
  Printer printer(query, true);
  uint64_t printed = 0;
  int exit_code = 0;
  const Result<> watched = watch_reports(endpoint, request, [&](v1::Report& report) {
    chosen.drop_others(report);
    const auto text = printer.print(report);
    const auto written =
        text.and_then([](const std::string& all) { return write_all(STDOUT_FILENO, all); });
    if (!written && written.error().code != EPIPE)
      exit_code = complain(written.error(), text ? kFailed : kBadUsage);
    const bool goes_on =
        !chosen.is_of_several() || std::ranges::any_of(report.processes(), &v1::Process::running);
    return written && ++printed != options.count && goes_on;
  });
  // A private daemon ends with its run, and that is the end of the watch too.
  const bool is_private = !endpoint.is_remote() && endpoint.folder != os::service_folder();
  if (watched || (watched.error().code == EPIPE && is_private)) return exit_code;
  return complain(watched.error(), exit_code_of(watched.error()));
}

}  // namespace opstat::client
