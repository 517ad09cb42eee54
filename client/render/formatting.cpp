#include "client/render/formatting.h"

#include "client/model/view.h"
#include "client/render/html/html.h"

namespace opstat::client {
namespace {

Result<> check_tail(const OutputOptions& output, bool simulated) {
  const ViewOptions& view = output.view;
  if (simulated) return fail("a simulation has no times, which --tail needs");
  if (is_export(output.format) || output.format == "csv")
    return fail("--format {} has no place for --tail; json has", output.format);
  if (view.stage == "load" || view.stage == "first")
    return fail("--tail takes --stage steady or all, and not {}", view.stage);
  if (view.tree || !view.sort.empty() ||
      !(view.by.empty() || view.by == "op" || view.by == "layer"))
    return fail("--tail ranks ops by their extra time, and takes no {}", view.tree ? "--tree"
                                                                         : view.sort.empty()
                                                                             ? "--by " + view.by
                                                                             : "--sort");
  return {};
}

}  // namespace

Result<> prepare_output(OutputOptions& output, bool simulated) {
  const std::string& format = output.format;
  ViewOptions& view = output.view;
  if (view.tail > 0) return check_tail(output, simulated);
  if (!is_export(format)) return {};
  const std::map<const char*, bool> given{{"--by", !view.by.empty()},
                                          {"--tree", view.tree},
                                          {"--sort", !view.sort.empty()},
                                          {"--filter", !view.filter.empty()},
                                          {"--op", !view.op.empty()},
                                          {"--limit", view.limit.has_value()},
                                          {"--stage", !view.stage.empty() && format != "pprof"}};
  for (const auto& [option, is_given] : given) {
    if (is_given) return fail("--format {} has its own rows, and takes no {}", format, option);
  }
  if (simulated && needs_traces(format))
    return fail("--simulate has no times, which --format {} needs", format);
  if (!simulated && format == "pprof") view.by = "line";
  return {};
}

Result<Exported> format_report(const OutputOptions& output, const v1::Report& report,
                               const std::vector<Trace>& traces) {
  const std::string& format = output.format;
  const bool simulated =
      !report.processes().empty() && report.processes(0).mode() == v1::MODE_SIMULATED;
  if (output.view.tail > 0 && simulated) return fail(check_tail(output, true).error());
  if (format == "html") {
    return check_sort(output.view, report).map([&] {
      return Exported{html_of(report, output.view)};
    });
  }
  if (is_export(format)) return export_report(output, report, traces);
  return Printer(output, false).print(report).map([](std::string text) {
    return Exported{std::move(text)};
  });
}

}  // namespace opstat::client
