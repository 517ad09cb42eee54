#include "client/render/exports/exports.h"

namespace opstat::client {

Result<Exported> export_report(const Query& query, const v1::Report& report,
                               const std::vector<Trace>& traces) {
  const Format format = query.format;
  if (format == Format::kPprof) return pprof_of(report, query);
  std::vector<const Trace*> chosen;
  std::map<std::string, const v1::Process*> reported;
  for (const v1::Process& process : report.processes()) reported[process.id()] = &process;
  for (const Trace& trace : traces) {
    if (reported.contains(trace.process.id())) chosen.push_back(&trace);
  }
  if (chosen.empty()) return fail("--format {} lists calls, and there are none", name_of(format));
  if (!has_times(chosen.front()->process))
    return fail("a simulation has no times, which --format {} needs", name_of(format));

  const Trace& busiest = **std::max_element(chosen.begin(), chosen.end(), [](auto* a, auto* b) {
    return a->calls.size() < b->calls.size();
  });
  Exported made = format == Format::kChrome  ? chrome_of(chosen)
                  : format == Format::kArmnn ? armnn_of(busiest)
                  : format == Format::kTflmCsv || format == Format::kTflmTags
                      ? tflm_of(busiest, format == Format::kTflmTags)
                      : tflite_of(busiest, report.page_bytes(), format == Format::kTfliteCsv);
  if (format != Format::kChrome && chosen.size() > 1) {
    made.notes.push_back(
        fmt::format("Of {} processes with calls, this has {} {}, which has most. `opstat report "
                    "CAPTURE --pid` chooses.",
                    chosen.size(), busiest.process.command(), busiest.process.pid()));
    chosen = {&busiest};
  }
  for (const Trace* trace : chosen) {
    const v1::Process& process = *reported.at(trace->process.id());
    made.notes.insert(made.notes.end(), trace->notes.begin(), trace->notes.end());
    made.notes.insert(made.notes.end(), process.notes().begin(), process.notes().end());
    // These formats have no estimates.
    for (const v1::Caveat& caveat : process.caveats()) {
      if (caveat.kind() == "budget" || caveat.kind() == "no-stand-in")
        std::erase(made.notes, caveat.text());
    }
  }
  return made;
}

}  // namespace opstat::client
