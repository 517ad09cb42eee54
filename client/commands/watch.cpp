#include <unistd.h>

#include "client/commands/commands.h"
#include "client/commands/output.h"
#include "client/connect/connection.h"
#include "client/connect/discovery.h"
#include "client/render/printer.h"
#include "os/variables.h"

namespace opstat::client {

int watch_command(uint32_t pid, const WatchOptions& options, const Query& query) {
  const auto daemon = ChosenDaemon::for_watching(pid, options.daemon);
  if (!daemon) return complain(daemon.error(), kFailed);
  if (daemon->one_of_several && pid == 0)
    complain({"several daemons are counting, and this watches one; --pid chooses from `opstat ps`"},
             0);
  const Endpoint& endpoint = daemon->endpoint;

  v1::WatchRequest request;
  request.set_pid(pid);
  request.set_interval_ns(options.interval_ns);
  describe(options.counting, *request.mutable_options());
  request.set_code_detail(code_detail_for(query));
  *request.mutable_rows() = rows_for(query);
  Query shown = query;
  shown.details_without_markers = pid != 0;
  Printer printer(shown, true);
  uint64_t printed = 0;
  int exit_code = 0;
  const Result<> watched = watch_reports(endpoint, request, [&](const v1::Report& report) {
    const auto text = printer.print(report);
    const auto written =
        text.and_then([](const std::string& all) { return write_all(STDOUT_FILENO, all); });
    if (!written && written.error().code != EPIPE)
      exit_code = complain(written.error(), text ? kFailed : kBadUsage);
    return written && ++printed != options.count;
  });
  // A private daemon ends with its run, and that is the end of the watch too.
  const bool is_private = !endpoint.is_remote() && endpoint.folder != os::service_folder();
  if (watched || (watched.error().code == EPIPE && is_private)) return exit_code;
  return complain(watched.error(), exit_code_of(watched.error()));
}

}  // namespace opstat::client
