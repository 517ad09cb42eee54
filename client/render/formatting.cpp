#include "client/render/formatting.h"

#include "client/model/ranking.h"
#include "client/render/html/html.h"
#include "client/render/printer.h"

namespace opstat::client {
namespace {

Result<> check_tail(const Query& query, bool with_times) {
  if (!with_times) return fail("a simulation has no times, which --tail needs");
  if (is_export(query.format) || query.format == Format::kCsv)
    return fail("--format {} has no place for --tail; json has", name_of(query.format));
  if (query.stage && (*query.stage == v1::STAGE_LOAD || *query.stage == v1::STAGE_FIRST))
    return fail("--tail takes --stage steady or all, and not {}", stage_name(*query.stage));
  if (!query.tree && !query.sort && query.breakdown().is_of_ops()) return {};
  return fail("--tail ranks ops by their extra time, and takes no {}",
              query.tree   ? "--tree"
              : query.sort ? "--sort"
                           : fmt::format("--by {}", query.breakdown().name));
}

}  // namespace

Result<> prepare_output(Query& query, bool simulated) {
  const Format format = query.format;
  if (query.tail > 0) return check_tail(query, !simulated);
  if (!is_export(format)) return {};
  for (const auto& [option, is_given] :
       {std::pair("--by", query.by != nullptr), std::pair("--tree", query.tree),
        std::pair("--sort", query.sort.has_value()), std::pair("--filter", !query.filter.empty()),
        std::pair("--op", !query.op.empty()), std::pair("--limit", query.limit.has_value()),
        std::pair("--stage", query.stage && format != Format::kPprof)}) {
    if (is_given)
      return fail("--format {} has its own rows, and takes no {}", name_of(format), option);
  }
  if (simulated && needs_traces(format))
    return fail("--simulate has no times, which --format {} needs", name_of(format));
  if (!simulated && format == Format::kPprof) query.by = kByLine;
  return {};
}

Result<Exported> format_report(const Query& query, const v1::Report& report,
                               const std::vector<Trace>& traces) {
  const Format format = query.format;
  const bool with_times = report.processes().empty() || has_times(report.processes(0));
  if (query.tail > 0 && !with_times) return fail(check_tail(query, with_times).error());
  if (format == Format::kHtml) {
    return check_sort(query, report).map([&] { return Exported{html_of(report, query)}; });
  }
  if (is_export(format)) return export_report(query, report, traces);
  return Printer(query, false).print(report).map([](std::string text) {
    return Exported{std::move(text)};
  });
}

}  // namespace opstat::client
