#include "client/formats/table_notes.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "client/formats/grid.h"
#include "client/formats/numbers.h"
#include "os/text.h"

namespace opstat::client {
namespace {

std::string left_out(const View& view) {
  if (view.summary.stage() != v1::STAGE_STEADY) return "";
  std::vector<std::string> parts;
  for (const auto& [stage, name] :
       {std::pair(v1::STAGE_LOAD, "load"), std::pair(v1::STAGE_FIRST, "first inference")}) {
    if (const v1::Summary* summary = find_summary(view.process, stage)) {
      parts.push_back(fmt::format("{} {}", name,
                                  duration_text(static_cast<double>(summary->time_ns().total()))));
    }
  }
  return parts.empty() ? "" : fmt::format("Left out: {}. ", fmt::join(parts, ", "));
}

std::string counters(const v1::Process& process) {
  if (process.summaries(0).balances().empty()) return "";
  std::set<std::string> ways;
  for (const v1::Thread& thread : process.threads()) {
    if (!thread.read_by().empty())
      ways.insert(thread.read_by() == "read" ? "read()" : thread.read_by());
  }
  return fmt::format("Counters: user mode{}{}. ", ways.empty() ? "" : ", by ",
                     fmt::join(ways, " and "));
}

std::string losses(const v1::Process& process) {
  std::string text = fmt::format("Lost {}", process.lost_calls());
  if (process.incomplete_calls())
    text += fmt::format(", incomplete {}", process.incomplete_calls());
  if (process.unmatched_markers())
    text += ", " + plural(process.unmatched_markers(), "unmatched marker");
  if (process.open_calls()) text += fmt::format(", still open {}", process.open_calls());
  return text + ".";
}

std::string overhead(const View& view) {
  const v1::Summary& all = view.process.summaries(0);
  uint64_t busy_ns = all.time_ns().total();
  for (const v1::Balance& balance : all.balances()) {
    if (balance.event() == view.known.cpu_time) busy_ns = balance.total();
  }
  if (busy_ns == 0) return "";
  const double percent =
      100.0 * static_cast<double>(view.process.marker_time_ns()) / static_cast<double>(busy_ns);
  if (percent < 0.1) return " Markers cost <0.1%.";
  return fmt::format(" Markers cost about {}%.", fixed_text(percent, percent < 10 ? 1 : 0));
}

std::string order(const View& view, const ViewOptions& options) {
  const std::string wanted = options.sort.empty() ? "cache-misses" : os::lower_case(options.sort);
  const bool by_cpu =
      view.known.cpu_time &&
      view.sorted_by == view.process.events(static_cast<int>(*view.known.cpu_time)).name();
  const bool as_wanted = options.sort.empty() ? view.known.misses.has_value()
                                              : wanted == os::lower_case(view.sorted_by) ||
                                                    (by_cpu && wanted == "cpu");
  if (as_wanted || view.lines.size() < 2) return "";
  const std::string used = by_cpu                     ? "CPU time"
                           : view.sorted_by == "wall" ? "wall time"
                                                      : view.sorted_by;
  return paragraph(fmt::format("Sorted by {}, because there is no count of {}.", used, wanted));
}

std::string partial_counts(const View& view) {
  std::string text;
  const bool any = std::any_of(view.all_ops.counts.begin(), view.all_ops.counts.end(),
                               [](const auto& sum) { return sum && sum->partial_calls > 0; });
  if (any) {
    text += paragraph(
        "> is a lower bound: in some calls a thread had no counters, records were lost, or the PMU "
        "was shared. Workers read counters only between opstat_help_begin and opstat_help_end.");
  }
  for (const v1::Event& event : view.process.events()) {
    if (!event.has_coverage() || event.coverage() >= 0.99) continue;
    return text +
           paragraph(fmt::format("The threads' own counters ran for {:.0f}% of the CPU time.",
                                 100 * event.coverage()));
  }
  return text;
}

std::string misuses(const v1::Process& process) {
  constexpr size_t kMostNamed = 5;
  const std::map<int, const char*> faults{
      {v1::Misuse::KIND_END_WITHOUT_BEGIN, "Ended without a begin"},
      {v1::Misuse::KIND_NOT_NESTED, "Not nested, so cut short"},
      {v1::Misuse::KIND_OTHER_THREAD, "Ended on another thread than it began"},
      {v1::Misuse::KIND_TOO_DEEP, "Had more than 256 calls nested in it, or never ended"}};
  std::string text;
  for (const auto& [kind, fault] : faults) {
    std::vector<std::string> names;
    for (const v1::Misuse& misuse : process.misuses()) {
      if (misuse.kind() != kind) continue;
      names.push_back(
          fmt::format("{} ({})", os::shorten(os::printable(misuse.name()), 60), misuse.count()));
    }
    if (names.size() > kMostNamed) {
      names[kMostNamed] = fmt::format("and {} more", names.size() - kMostNamed);
      names.resize(kMostNamed + 1);
    }
    if (!names.empty()) text += paragraph(fmt::format("{}: {}.", fault, fmt::join(names, ", ")));
  }
  return text;
}

}  // namespace

std::string notes_under(const View& view, const ViewOptions& options) {
  const v1::Process& process = view.process;
  std::string text =
      paragraph(left_out(view) + counters(process) + losses(process) + overhead(view));
  if (view.inclusive) text += paragraph("Each row includes the ops nested in it.");
  if (!options.stage.empty() && options.stage != stage_name(view.summary.stage())) {
    text += paragraph(
        fmt::format("All calls are shown, because there is no stage '{}' here.", options.stage));
  }
  return text + order(view, options) + partial_counts(view) + misuses(process) +
         process_notes(process);
}

std::string process_notes(const v1::Process& process) {
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const v1::Event& event : process.events()) {
    if (!event.available()) by_reason[event.reason()].push_back(event.name());
  }
  std::string text;
  for (const auto& [reason, names] : by_reason) {
    text += paragraph(fmt::format("Unavailable: {}, because {}.", fmt::join(names, ", "), reason));
  }
  for (const std::string& note : process.notes()) text += paragraph(note);
  return text;
}

}  // namespace opstat::client
