#include "client/render/printer.h"

#include <utility>

#include "client/model/numbers.h"
#include "client/model/phases.h"
#include "client/model/ranking.h"
#include "client/render/data/csv.h"
#include "client/render/data/json.h"
#include "client/render/table/explain_table.h"
#include "client/render/table/report_table.h"

namespace opstat::client {

Result<std::string> Printer::print(const v1::Report& report) {
  if (!query_.phase) return print_all(report);
  const Result<v1::Report> of_phase = only_phase(report, *query_.phase);
  if (of_phase || !stream_)
    return of_phase.and_then([&](const v1::Report& kept) { return print_all(kept); });
  // The phase may come in a later interval.
  v1::Report empty = report;
  empty.clear_processes();
  return print_all(empty, Page::note("In this interval, " + of_phase.error().message + "."));
}

Result<std::string> Printer::print_all(const v1::Report& report, const Page& in_place_of_tables) {
  if (const auto known = check_sort(query_, report); !known) return fail(known.error());
  if (query_.format == Format::kJson) return json_of(report, query_, stream_);
  if (query_.format == Format::kCsv) {
    auto [header, lines] = csv_of(report, query_);
    if (stream_ && lines.empty()) return "";
    return header == std::exchange(csv_header_, header) ? lines : header + lines;
  }
  const Page page = !in_place_of_tables.empty() ? in_place_of_tables
                    : query_.explains           ? explanation_of(report, query_)
                                                : table_of(report, query_);
  if (!stream_) return text_in(query_.format, page);
  const Page heading =
      Page::title(fmt::format("--- {}, the last {} ---", time_of_day(end_of(report)),
                              duration_text(static_cast<double>(report.duration_ns()))));
  return text_in(query_.format, heading + page) + "\n";
}

}  // namespace opstat::client
