#include "client/commands/commands.h"
#include "client/commands/output.h"
#include "client/connect/gather.h"
#include "client/render/data/csv.h"
#include "client/render/data/json.h"
#include "client/render/printer.h"
#include "client/render/table/process_list.h"

namespace opstat::client {

int ps_command(const Endpoint& remote, const Query& query) {
  v1::GetReportRequest request;
  request.set_brief(true);
  auto report = gather_reports(remote, request);
  if (!report) return complain(report.error(), kFailed);
  if (!remote.is_remote()) add_arguments(*report);
  if (query.format == Format::kJson) return print_out(json_of(*report, {}, false));
  return print_out(query.format == Format::kCsv ? process_list_csv_of(*report)
                                                : text_in(query.format, process_list_of(*report)));
}

}  // namespace opstat::client
