#include "client/render/table/headings.h"

#include <fmt/format.h>

#include <set>

#include "client/model/numbers.h"
#include "client/model/phases.h"
#include "client/render/table/process_list.h"

namespace opstat::client {
namespace {

Page title_of(std::vector<std::string> fields) {
  std::erase(fields, "");
  return Page::title(fmt::format("{}", fmt::join(fields, "   ")));
}

std::string time_text(uint64_t ns) { return duration_text(static_cast<double>(ns)); }

std::string speed_of(const v1::Process& process, const v1::Summary& summary) {
  const std::optional<double> speed = tokens_per_second(summary);
  return speed && has_times(process) ? count_text(*speed) + " tokens/s" : "";
}

size_t threads_in(const v1::Process& process, v1::Stage stage) {
  std::set<uint32_t> threads;
  for (const v1::Row& row : process.rows()) {
    if (row.stage() == stage && row.tid() != 0) threads.insert(row.tid());
  }
  const size_t count = threads.empty() ? process.thread_count() : threads.size();
  return process.threads_at_once() ? std::min<size_t>(count, process.threads_at_once()) : count;
}

}  // namespace

Page process_title(const v1::Process& process, const std::string& who, v1::Stage stage,
                   const std::string& window) {
  const Page pod = process.has_pod() ? Page::title(pod_text(process)) : Page();
  return pod + title_of({who, fmt::format("{}", fmt::join(process.runtimes(), ", ")),
                         plural(threads_in(process, stage), "thread") +
                             (process.threads_at_once() ? " at a time" : ""),
                         mode_name(process) +
                             (process.scope() == v1::SCOPE_THREAD ? ", thread scope" : ""),
                         window});
}

std::string window_of(const v1::Process& process, const v1::Summary& summary) {
  const std::string speed = speed_of(process, summary);
  std::string window =
      has_times(process) ? "all calls in " + time_text(summary.time_ns().total()) : "all calls";
  if (!process.has_markers()) window = "no markers, " + time_text(summary.time_ns().total());
  if (summary.stage() == v1::STAGE_LOAD) window = "before the first inference";
  if (summary.iterations() > 0)
    window = fmt::format("per inference, mean of {}", summary.iterations());
  if (summary.stage() == v1::STAGE_FIRST) {
    window = summary.iterations() > 1
                 ? fmt::format("per first inference, mean of {}", summary.iterations())
                 : "the first inference";
  }
  return (summary.has_phase() ? phase_name(summary) + ", " : "") + window +
         (speed.empty() ? "" : "   " + speed);
}

std::string phase_name(const v1::Summary& part) {
  return part.phase().empty() ? "(no phase)" : part.phase();
}

Page phase_heading(const v1::Process& process, const v1::Summary& part, uint64_t all_ns) {
  const auto inferences = static_cast<double>(part.iterations());
  const bool is_first = part.stage() == v1::STAGE_FIRST;
  std::string each = inferences > 1 ? (is_first ? "a first inference" : "an inference")
                                    : (is_first ? "the first inference" : "one inference");
  if (has_times(process)) {
    each = fmt::format("{} {}{}",
                       duration_text(static_cast<double>(part.time_ns().total()) / inferences),
                       is_first || inferences == 1 ? "for " : "", each);
  }
  if (part.tokens() > part.iterations())
    each +=
        fmt::format(" of {} tokens", count_text(static_cast<double>(part.tokens()) / inferences));
  if (inferences > 1) each += fmt::format(", mean of {}", part.iterations());
  return title_of({phase_name(part), speed_of(process, part), each,
                   all_ns && has_times(process)
                       ? share_text(part.time_ns().total(), all_ns) + " of the time"
                       : ""});
}

Page outside_heading(const v1::Process& process, const v1::Summary& part, const std::string& ops) {
  const uint64_t after_ns = process.coverage().after_inferences_ns();
  std::string wall = has_times(process) ? time_text(part.time_ns().total()) : "";
  if (!wall.empty() && after_ns > part.time_ns().total() / 20)
    wall += fmt::format(", {} of it after the last", time_text(after_ns));
  const v1::Balance* cpu = cpu_balance(process, part);
  return title_of(
      {process.every() > 1 ? "outside inferences, or skipped by --every" : "outside inferences",
       wall,
       !ops.empty()              ? ops
       : cpu && cpu->total() > 0 ? time_text(cpu->total()) + " of CPU time"
                                 : ""});
}

const v1::Balance* cpu_balance(const v1::Process& process, const v1::Summary& summary) {
  const std::optional<size_t> event = KnownEvents(process).cpu_time;
  for (const v1::Balance& balance : summary.balances()) {
    if (balance.event() == event) return &balance;
  }
  return nullptr;
}

std::string share_text(uint64_t part, uint64_t whole) {
  const double percent =
      100 * static_cast<double>(part) / static_cast<double>(std::max<uint64_t>(whole, 1));
  return percent >= 99.5 && part < whole ? ">99%" : fixed_text(percent, 0) + "%";
}

}  // namespace opstat::client
