#include "client/render/printer.h"

#include <utility>

#include "client/model/numbers.h"
#include "client/model/view.h"
#include "client/render/data/csv.h"
#include "client/render/data/json.h"
#include "client/render/table/report_table.h"

namespace opstat::client {

Result<std::string> Printer::print(const v1::Report& report) {
  if (const auto known = check_sort(options_.view, report); !known) return fail(known.error());
  if (options_.format == "json") return json_of(report, options_.view, stream_);
  if (options_.format == "csv") {
    auto [header, lines] = csv_of(report, options_.view);
    if (stream_ && lines.empty()) return "";
    return header == std::exchange(csv_header_, header) ? lines : header + lines;
  }
  const Page page = table_of(report, options_.view);
  if (!stream_) return options_.text_of(page);
  const Page heading =
      Page::title(fmt::format("--- {}, the last {} ---", time_of_day(end_of(report)),
                              duration_text(static_cast<double>(report.duration_ns()))));
  return options_.text_of(heading + page) + "\n";
}

}  // namespace opstat::client
