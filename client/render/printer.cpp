#include "client/render/printer.h"

#include <utility>

#include "client/model/numbers.h"
#include "client/model/ranking.h"
#include "client/render/data/csv.h"
#include "client/render/data/json.h"
#include "client/render/table/report_table.h"

namespace opstat::client {

Result<std::string> Printer::print(const v1::Report& report) {
  if (const auto known = check_sort(query_, report); !known) return fail(known.error());
  if (query_.format == Format::kJson) return json_of(report, query_, stream_);
  if (query_.format == Format::kCsv) {
    auto [header, lines] = csv_of(report, query_);
    if (stream_ && lines.empty()) return "";
    return header == std::exchange(csv_header_, header) ? lines : header + lines;
  }
  const Page page = table_of(report, query_);
  if (!stream_) return text_in(query_.format, page);
  const Page heading =
      Page::title(fmt::format("--- {}, the last {} ---", time_of_day(end_of(report)),
                              duration_text(static_cast<double>(report.duration_ns()))));
  return text_in(query_.format, heading + page) + "\n";
}

}  // namespace opstat::client
