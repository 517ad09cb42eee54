#include "client/render/table/notes.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "client/model/cost.h"
#include "client/model/findings.h"
#include "client/model/numbers.h"
#include "client/model/phases.h"
#include "client/model/refusal.h"
#include "client/render/table/count_cell.h"
#include "client/render/table/headings.h"
#include "os/text.h"

namespace opstat::client {
namespace {

Page stages_left_out(const v1::Process& process, const LeftOut& stages) {
  std::vector<std::string> parts;
  for (const auto& [name, ns] : stages) {
    parts.push_back(has_times(process)
                        ? fmt::format("{} {}", name, duration_text(static_cast<double>(ns)))
                        : name);
  }
  return Page::footnote(parts.empty() ? "" : fmt::format("Left out: {}.", fmt::join(parts, ", ")));
}

Page coverage(const v1::Process& process) {
  const v1::Coverage& covered = process.coverage();
  if (covered.cpu_ns() == 0 || covered.is_small() || !process.has_markers() || process.every() > 1)
    return {};
  return Page::footnote(fmt::format("Ops cover {} of the CPU time.",
                                    share_text(covered.in_ops_ns(), covered.cpu_ns())));
}

// An older daemon sends no sums for each phase.
Page mixed_phases(const View& view) {
  if (view.summary.phases_size() < 2 || !view.process.parts().empty()) return {};
  return Page::note(
      "Every row is a mean over inferences of several phases, which this daemon is too old to tell "
      "apart.");
}

// Only what is unusual: they count user mode, and are read without a system call.
Page counters(const v1::Process& process) {
  if (process.mode() == v1::MODE_SIMULATED) return {};
  std::vector<std::string> of_kernel;
  for (const v1::Event& event : process.events()) {
    if (event.kernel_mode() && event.available()) of_kernel.push_back(event.name());
  }
  const bool is_slow = std::ranges::count(process.threads(), "read", &v1::Thread::read_by) > 0;
  return Page::footnote(of_kernel.empty() ? ""
                                          : fmt::format("Kernel mode counts for {}.",
                                                        fmt::join(of_kernel, ", "))) +
         Page::footnote(is_slow ? "Markers read the counters by read()." : "");
}

Page losses(const v1::Process& process) {
  std::vector<std::string> parts;
  for (const auto& [count, words] : {std::pair(process.lost_calls(), "lost"),
                                     std::pair(process.incomplete_calls(), "incomplete"),
                                     std::pair(process.open_calls(), "still open")}) {
    if (count) parts.push_back(fmt::format("{} {}", plural(count, "call"), words));
  }
  if (process.unmatched_markers())
    parts.push_back(plural(process.unmatched_markers(), "unmatched marker"));
  const std::string text = parts.empty() ? "" : fmt::format("{}.", fmt::join(parts, ", "));
  return parts.size() == 1 && process.open_calls() ? Page::footnote(text) : Page::note(text);
}

std::string overhead(const View& view) {
  const std::optional<Slowdown> slowdown = slowdown_of(view.process, view.summary);
  if (!slowdown) return "";
  const double percent = 100 * slowdown->total();
  const char* unmeasured = !slowdown->hooks && !slowdown->records ? ", without hooks and records"
                           : !slowdown->hooks                     ? ", without the runtime's hook"
                           : !slowdown->records                   ? ", without the kernel's records"
                                                                  : "";
  // Its hook is spread so finely that it slows the code around it about as much again.
  const bool is_too_low = std::ranges::any_of(
      view.process.runtimes(), [](const std::string& name) { return name.starts_with("PyTorch"); });
  return fmt::format("Counting cost {}%{}{}.",
                     percent < 0.1 ? "<0.1" : fixed_text(percent, percent < 10 ? 1 : 0),
                     is_too_low && percent >= 0.1 ? " or more" : "", unmeasured);
}

// What the hook costs is in the ops of a marked inference, but hardly in the mean inference.
Page ops_beyond_total(const View& view) {
  const uint64_t all_ns = view.summary.time_ns().total();
  if (!view.summary.unmarked_iterations() || view.all_ops.self_ns <= all_ns + all_ns / 20)
    return {};
  return Page::note(fmt::format(
      "The ops add up to {} of the inferences' time: the marked inferences were slower, through "
      "the hook's own work or by chance.",
      share_text(view.all_ops.self_ns, all_ns)));
}

Page order(const View& view, const Query& query) {
  if (view.order.is_as_asked || view.rows.size() < 2 || !query.sort) return {};
  return Page::note(fmt::format("Sorted by {}, because there is no count of {}.",
                                order_in_words(view), query.sort->name));
}

Page inexact_counts(const View& view) {
  bool partial = false;
  std::map<v1::Method, std::vector<std::string>> events;
  for (size_t index = 0; index < view.all_ops.counts.size(); ++index) {
    const Sum sum = view.all_ops.counts[index].value_or(Sum{});
    partial = partial || sum.is_lower_bound();
    events[sum.method].push_back(view.process.events(static_cast<int>(index)).name());
  }
  Page text;
  if (events.contains(v1::METHOD_SAMPLED) && view.process.mode() == v1::MODE_SAMPLED) {
    text += Page::footnote(
        "~ is sampled: within 5% or the ± shown, at 95% confidence. < may be nothing.");
  } else if (events.contains(v1::METHOD_SAMPLED)) {
    text += Page::footnote(
        fmt::format("~ is sampled, for the workers' part of {}; opstat_help_begin makes it exact.",
                    fmt::join(events[v1::METHOD_SAMPLED], ", ")));
  }
  if (events.contains(v1::METHOD_ESTIMATED)) {
    const bool read = partial && view.process.mode() == v1::MODE_EXACT;
    text += Page::note(fmt::format(
        "~ is estimated: the runtime does not tell just when those ops begin and end.{}",
        read ? " Their caller's hardware counts stay with the op around them, unless you choose "
               "--mode sampled."
             : ""));
  }
  if (events.contains(v1::METHOD_SCALED) && view.summary.unmarked_iterations()) {
    text += Page::footnote("~ is an estimate: within 5% or the ± shown, at 95% confidence.");
  } else if (events.contains(v1::METHOD_SCALED)) {
    text += Page::note(
        fmt::format("~ is scaled, for {}: counted in a part of the calls or of the time.",
                    fmt::join(events[v1::METHOD_SCALED], ", ")));
    return text +
           (partial ? Page::note("> is uncertain: a part of it was never counted.") : Page());
  }
  if (partial)
    text += Page::note(
        "> is a lower bound: in some calls a thread had no counters yet, records were lost, or "
        "threads switched so often that the records miss over 2% of the CPU time.");
  for (const v1::Event& event : view.process.events()) {
    if (!event.has_coverage() || event.coverage() >= 0.99) continue;
    return text +
           Page::note(fmt::format("The threads' own counters ran for {:.0f}% of the CPU time.",
                                  100 * event.coverage()));
  }
  return text;
}

Page throttled(const View& view) {
  std::vector<std::string> events;
  for (const v1::Balance& balance : view.process.summaries(0).balances()) {
    if (balance.partial())
      events.push_back(view.process.events(static_cast<int>(balance.event())).name());
  }
  if (events.empty()) return {};
  if (refusal_of(view.process))
    return Page::footnote("The process's totals lack its last moments, up to about 50 ms.");
  return Page::note(
      fmt::format("The kernel stopped counting {} for a time, because samples came faster than "
                  "kernel.perf_event_max_sample_rate allows, so the totals are lower bounds.",
                  fmt::join(events, ", ")));
}

Page top_down_turns(const View& view) {
  const auto is_scaled = [&](const v1::Balance& balance) {
    const v1::Event& event = view.process.events(static_cast<int>(balance.event()));
    return balance.method() == v1::METHOD_SCALED && event.generic_name().starts_with("td-");
  };
  if (!view.process.has_top_down() || std::ranges::none_of(view.summary.balances(), is_scaled))
    return {};
  return Page::note(
      "The top-down shares may come from different turns: their events were not all counted all "
      "the time, so the shares hold only if the turns were alike.");
}

Page teams(const View& view) {
  if (view.teams.size() < 2 || view.inclusive) return {};
  const bool sampled =
      view.all_ops.counts[*view.known.cpu_time].value_or(Sum{}).waiting_error.has_value();
  return Page::legend("PAR", fmt::format("PAR is of {} threads.", view.teams.size())) +
         Page::legend("WAIT", sampled ? "WAIT is sampled." : "");
}

Page unknown_op(const v1::Process& process, const Query& query) {
  std::vector<std::string> names;
  for (const v1::Op& op : process.ops()) names.push_back(op.name());
  const bool is_block = query.by == kByBlock && query.op.find('*') != std::string::npos;
  if (query.op.empty() || is_block || std::count(names.begin(), names.end(), query.op) > 0)
    return {};
  const auto nearest = os::nearest(query.op, names);
  return Page::note(fmt::format(
      "No op here is named '{}'; {}.", query.op,
      nearest ? fmt::format("the nearest is '{}'", *nearest) : "--filter takes a part of a name"));
}

Page unmatched_filter(const v1::Process& process, const Query& query) {
  const auto is_match = [&](const v1::Op& op) {
    return matches(op.name(), query.filter) || matches(op.type(), query.filter);
  };
  if (query.filter.empty() || std::ranges::any_of(process.ops(), is_match)) return {};
  return Page::note(fmt::format("No op's name or type matches --filter '{}'.", query.filter));
}

Page missing_stage(const View& view, const Query& query) {
  if (!query.stage || query.stage == view.summary.stage() ||
      !phases_in(view.process, *query.stage).empty())
    return {};
  return Page::note(fmt::format("All calls are shown, because there is no stage '{}' here.",
                                stage_name(*query.stage)));
}

Page no_steady_inference(const View& view, const Query& query) {
  if (query.shows_only_inference) {
    return Page::note(
        "No steady inference was counted, so this is a first inference, which is cold. Count "
        "several for steady figures; --stage all adds the calls before and after.");
  }
  if (query.stage || view.summary.stage() != v1::STAGE_ALL ||
      !find_summary(view.process, v1::STAGE_FIRST) ||
      !phases_in(view.process, v1::STAGE_STEADY).empty())
    return {};
  return Page::note(
      "No steady inference was counted, so these figures sum all calls, with any load and cold "
      "first inferences. Count several inferences of a model, or give --stage first.");
}

Page misuses(const v1::Process& process) {
  constexpr size_t kMostNamed = 5;
  const std::vector<std::pair<v1::Misuse::Kind, const char*>> faults{
      {v1::Misuse::KIND_END_WITHOUT_BEGIN, "Ended without a begin"},
      {v1::Misuse::KIND_NOT_NESTED, "Not nested, so cut short"},
      {v1::Misuse::KIND_OTHER_THREAD, "Ended on another thread than it began"},
      {v1::Misuse::KIND_TOO_DEEP, "Had more than 256 calls nested in it, or never ended"}};
  Page text;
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
    if (!names.empty()) text += Page::note(fmt::format("{}: {}.", fault, fmt::join(names, ", ")));
  }
  return text;
}

}  // namespace

Page notes_under(const View& view, const Query& query, const LeftOut& left_out) {
  const v1::Process& process = view.process;
  Page text = coverage(process) + Page::footnote(overhead(view)) +
              stages_left_out(process, left_out) + counters(process);
  if (view.inclusive) text += Page::footnote("Each row includes the ops nested in it.");
  text += no_steady_inference(view, query) + losses(process) + mixed_phases(view) +
          unmatched_filter(process, query);
  return text + missing_stage(view, query) + unknown_op(process, query) + order(view, query) +
         inexact_counts(view) + throttled(view) + top_down_turns(view) + teams(view) +
         misuses(process) + process_notes(process) + ops_beyond_total(view) +
         findings_under(process, query);
}

Page notes_under_limits(const View& view, const Query& query) {
  const v1::Process& process = view.process;
  return Page::footnote(overhead(view)) + no_steady_inference(view, query) + losses(process) +
         mixed_phases(view) + unmatched_filter(process, query) + unknown_op(process, query) +
         missing_stage(view, query) + misuses(process) + process_notes(process, false) +
         ops_beyond_total(view);
}

std::string order_in_words(const View& view) {
  if (!view.order.event)
    return view.order.key.kind == SortKey::Kind::kWall ? "wall time" : view.order.key.name;
  return view.order.event == view.known.cpu_time ? "CPU time" : view.order.key.name;
}

Page findings_under(const v1::Process& process, const Query& query) {
  Page text;
  for (const Finding& finding : find_findings(process, query)) text += Page::note(finding.text);
  return text.empty() ? text : Page::gap() + Page::title("Findings") + text;
}

Page notes_under_code(const View& view, const Query& query, const LeftOut& left_out) {
  return unknown_op(view.process, query) + stages_left_out(view.process, left_out) +
         process_notes(view.process);
}

Page process_notes(const v1::Process& process, bool with_events) {
  std::map<std::string, std::vector<std::string>> by_reason;
  std::vector<std::string> meanings;
  for (const v1::Event& event : process.events()) {
    // A refusal's own note names its events.
    if (!event.available() && !(refusal_of(process) && event.reason() == why_refused(process)))
      by_reason[event.reason()].push_back(event.name());
    // The columns of top-down stand for their events, and references are of the misses' level.
    const bool plain =
        event.name().starts_with("td-") ||
        (event.name() == "cache-references" && KnownEvents(process).find("cache-misses"));
    if (event.available() && !event.meaning().empty() && !plain)
      meanings.push_back(fmt::format("{}: {}.", heading_of(event), event.meaning()));
  }
  Page text = Page::footnote(fmt::format("{}", fmt::join(meanings, " ")));
  for (const auto& [reason, names] : by_reason) {
    text +=
        Page::footnote(fmt::format("Unavailable: {}, because {}.", fmt::join(names, ", "), reason));
  }
  if (!with_events) text = {};
  for (const std::string& note : process.notes()) text += Page::note(note);
  return text;
}

}  // namespace opstat::client
