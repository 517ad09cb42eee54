#include "client/render/table/explain_notes.h"

#include <fmt/format.h>

#include "client/model/explain/floors.h"
#include "client/model/numbers.h"
#include "client/render/table/headings.h"

namespace opstat::client {
namespace {

std::string megabytes_text(double bytes) {
  return bytes >= 1e9   ? fixed_text(bytes / 1e9, 1) + " GB"
         : bytes >= 1e6 ? fixed_text(bytes / 1e6, bytes < 1e7 ? 1 : 0) + " MB"
                        : fixed_text(bytes / 1e3, 0) + " kB";
}

}  // namespace

Page ceiling_of(const ExplainedPhase& phase) {
  const WorkSum& work = phase.work;
  if (!phase.has_ceiling()) return {};
  const auto speed = [&](double ns) {
    return phase.units() > 0 ? count_text(1e9 * phase.units() / ns) +
                                   (phase.summary().tokens() ? " tokens/s" : " inferences/s")
                             : duration_text(ns) + " in ops";
  };
  const double rest_ns = phase.wall_ns - phase.limited_ns;
  if (rest_ns > 0.9 * phase.wall_ns)
    return Page::note("Under 10% of the time has a limit, which is too little for a ceiling.");
  std::string text = fmt::format("Ceiling: {}, or {:.1f} times as fast.", speed(work.floor.ns),
                                 phase.wall_ns / work.floor.ns);
  if (rest_ns > 0.1 * phase.wall_ns) {
    text += fmt::format(" {:.0f}% of the time has no limit; if that stays, {}.",
                        100 * rest_ns / phase.wall_ns, speed(work.floor.ns + rest_ns));
  }
  std::vector<std::string> parts;
  for (const auto& [bytes, kind] :
       {std::pair(work.weight_bytes, "weights"), std::pair(work.kv_cache_bytes, "KV cache"),
        std::pair(work.activation_bytes, "activations"),
        std::pair(profile::minus_or_zero(
                      work.bytes, work.weight_bytes + work.kv_cache_bytes + work.activation_bytes),
                  "other")}) {
    if (bytes > 0 &&
        (kind != std::string_view("other") || (bytes < work.bytes && bytes > work.bytes / 100)))
      parts.push_back(fmt::format(
          "{} {}", kind, megabytes_text(static_cast<double>(bytes) / phase.blocks.inferences())));
  }
  if (!parts.empty()) text += fmt::format(" Bytes: {}.", fmt::join(parts, ", "));
  return Page::note(text);
}

Page advice_of(const Explanation& explanation) {
  if (explanation.advice.empty()) return Page::gap() + Page::note(explanation.verdict());
  Page page = Page::gap() + Page::title("To try");
  for (int number = 0; const Advice& advice : explanation.advice) {
    std::vector<std::string> gains;
    for (const auto& [phase, ns] : advice.gains) {
      gains.push_back(
          fmt::format("{:.0f}% of {}", 100 * ns / phase->wall_ns,
                      explanation.phases.size() > 1 ? phase_name(phase->summary()) : "the time"));
    }
    page += Page::note(fmt::format("{}. {}, to gain at most {}. {} {}", ++number, advice.title,
                                   fmt::join(gains, " and "), advice.evidence, advice.remedy));
  }
  return page;
}

Page limit_legends() {
  return Page::legend("GAIN",
                      "GAIN is the time beyond the floor, and LIMIT is floor over wall time.") +
         Page::legend(
             "TRAFFIC",
             "TRAFFIC is the bytes from DRAM over those that the op needs; `opstat doctor` "
             "checks that counter.") +
         Page::legend_of_mark("?", "? does not state all its work.") +
         Page::legend_of_mark("latency", "latency is far from both roofs.") +
         Page::legend_of_mark("overhead", "overhead is too small to tell.") +
         Page::legend_of_mark("%!",
                              "! is past the limit: it does less than its stated work, as Winograd "
                              "convolutions and masks do, or the roofs are too low.") +
         Page::legend_of_mark("unread",
                              "unread is code that opstat was not allowed, or too late, to read.");
}

Page doubts_about_limits(const View& whole, const v1::Report& report) {
  const v1::Roofs& roofs = report.roofs();
  const ReportRow& ops = whole.all_ops;
  Page page = Page::footnote(fmt::format(
      "The roofs are of {}{}.", roofs.start().substr(0, roofs.start().find('T')),
      roofs.host() == report.host() ? "" : fmt::format(", and of the host '{}'", roofs.host())));
  const size_t callers = callers_at_once(whole.process);
  if (callers > 1) {
    page += Page::footnote(fmt::format(
        "{} callers ran at once and shared the L3 and DRAM; a ceiling is for one of them.",
        callers));
  }
  for (const std::string& note : roofs.notes()) page += Page::note("From `opstat roofs`: " + note);
  if (const size_t most = RoofLookup(roofs).largest_team(); callers * whole.teams.size() > most) {
    page += Page::note(fmt::format(
        "The program has more busy threads than the {} that the roofs were measured with. If it "
        "also has more CPUs, its limits are guesses: run `opstat roofs` on those CPUs.",
        most));
  }
  if (!whole.known.cpu_time) {
    page += Page::note(
        "task-clock was not counted, so the kernels are not known, and every op is set against all "
        "CPUs.");
  }
  if (10 * ops.cpu_wait_ns <= ops.self_ns) return page;
  return page + Page::note(fmt::format(
                    "The ops waited for a CPU in {} of their time, which lowers their LIMIT. The "
                    "program has more threads than CPUs, or other programs use them.",
                    share_text(ops.cpu_wait_ns, ops.self_ns)));
}

}  // namespace opstat::client
