#include "client/render/formatting.h"

#include "client/model/explain/explanation.h"
#include "client/model/phases.h"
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

Result<> check_inferences(const Query& query, bool with_times) {
  const std::string by = fmt::format("--by {}", query.by->name);
  if (!with_times) return fail("a simulation has no times, which {} needs", by);
  if (query.stage == v1::STAGE_LOAD) return fail("{} lists inferences, and the load has none", by);
  if (!query.tree && !query.sort && query.op.empty()) return {};
  return fail("{} lists the slowest first, and takes no {}", by,
              query.tree   ? "--tree"
              : query.sort ? "--sort"
                           : "--op");
}

Result<> check_single_calls(const Query& query, bool with_times) {
  if (query.tail > 0) return check_tail(query, with_times);
  return query.breakdown().is_of_inferences() ? check_inferences(query, with_times) : Result<>();
}

}  // namespace

Result<> check_choices(const Query& query) {
  if (query.code_owner && !query.is_of_code())
    return fail("--sum-by is for hot code, and needs --by symbol, line or address");
  if (query.phase && query.stage == v1::STAGE_LOAD)
    return fail("the load has no phases, so --phase and --stage load exclude each other");
  return {};
}

Result<> prepare_output(Query& query, bool simulated) {
  const Format format = query.format;
  if (auto valid =
          check_choices(query).and_then([&] { return check_single_calls(query, !simulated); });
      !valid)
    return valid;
  if (!is_export(format)) return {};
  for (const auto& [option, is_given] :
       {std::pair("--by", query.by != nullptr), std::pair("--tree", query.tree),
        std::pair("--sort", query.sort.has_value()), std::pair("--filter", !query.filter.empty()),
        std::pair("--phase", query.phase.has_value()), std::pair("--op", !query.op.empty()),
        std::pair("--limit", query.limit.has_value()),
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
  if (const auto valid = check_single_calls(query, with_times); !valid) return fail(valid.error());
  if (const auto valid = query.explains ? check_explainable(report) : Result<>(); !valid)
    return fail(valid.error());
  if (format == Format::kHtml) {
    const auto page_of = [&](const v1::Report& shown) { return Exported{html_of(shown, query)}; };
    return check_sort(query, report).and_then([&]() -> Result<Exported> {
      return query.phase ? only_phase(report, *query.phase).map(page_of) : page_of(report);
    });
  }
  if (is_export(format)) return export_report(query, report, traces);
  return Printer(query, false).print(report).map([](std::string text) {
    return Exported{std::move(text)};
  });
}

}  // namespace opstat::client
