#include "client/model/findings.h"

#include <fmt/format.h>

#include <algorithm>

#include "client/model/blocks.h"
#include "client/model/metrics.h"
#include "client/model/numbers.h"
#include "client/model/quantity_text.h"
#include "client/model/view.h"
#include "os/text.h"

namespace opstat::client {
namespace {

// What a rule has seen in one op. Its text follows the op's name.
struct Evidence {
  std::string text;
  std::vector<std::pair<std::string, double>> figures;
};

double real(uint64_t count) { return static_cast<double>(count); }

// An op's count, unless a part of it was never counted.
std::optional<Sum> whole_sum(const ReportRow& row, std::optional<size_t> event) {
  const std::optional<Sum> sum = event ? row.counts[*event] : std::nullopt;
  return sum && sum->is_counted_well(row.calls) ? sum : std::nullopt;
}

const char* about(bool estimated) { return estimated ? "~" : ""; }

std::optional<Evidence> many_misses(const View& view, const ReportRow& row) {
  constexpr uint64_t kFewestMisses = 1000;
  const auto misses = whole_sum(row, view.known.misses);
  const auto instructions = whole_sum(row, view.known.find("instructions"));
  const Quantity mpki = find_metric("mpki")->compute(MetricInputs::of(view, row));
  if (!misses || !instructions || !mpki.is_known() || !mpki.error || misses->self < kFewestMisses)
    return std::nullopt;
  const v1::Event& event = view.process.events(static_cast<int>(*view.known.misses));
  if (event.level().empty()) return std::nullopt;
  const double bar = event.level() == "L1D" ? 100 : event.level() == "L2" ? 30 : 10;
  if (mpki.value - *mpki.error < bar) return std::nullopt;
  const bool simulated = misses->method == v1::METHOD_SIMULATED;
  return Evidence{
      fmt::format("has {} {}{} misses per 1,000 instructions. Look at its data's size and "
                  "order{}.",
                  ratio_text(mpki, 0), simulated ? "simulated " : "", event.level(),
                  simulated ? "" : "; --by symbol shows where it misses"),
      {{"mpki", mpki.value},
       {"misses", real(misses->self)},
       {"instructions", real(instructions->self)}}};
}

std::optional<Evidence> reads_again(const View& view, const ReportRow& row) {
  constexpr double kLeastTimes = 3;
  constexpr double kLeastBytes = 1e6;  // in less, the op's own code and page tables would show
  if (!view.known.find("dram-bytes")) return std::nullopt;
  const Quantity traffic = find_metric("traffic")->compute(MetricInputs::of(view, row));
  const double needed = real(row.work.bytes) / real(row.calls);
  if (!traffic.is_known() || !traffic.error || traffic.value - *traffic.error < kLeastTimes ||
      traffic.value * needed < kLeastBytes)
    return std::nullopt;
  return Evidence{
      fmt::format("reads {}{} bytes a call from {}DRAM, {} times the {} that it needs. Work on its "
                  "data in tiles that fit the cache, and in the order in which it is stored.",
                  about(traffic.is_estimate()), count_text(traffic.value * needed),
                  traffic.method == v1::METHOD_SIMULATED ? "simulated " : "",
                  ratio_text(traffic, 1), count_text(needed)),
      {{"traffic", traffic.value},
       {"dram_bytes", traffic.value * real(row.work.bytes)},
       {"bytes", real(row.work.bytes)}}};
}

std::optional<Evidence> mostly_waiting(const View& view, const ReportRow& row) {
  const auto cpu = whole_sum(row, view.known.cpu_time);
  if (!cpu || 2 * profile::minus_or_zero(cpu->waiting, cpu->waiting_error.value_or(0)) <= cpu->self)
    return std::nullopt;
  return Evidence{fmt::format("spins for other threads in {}{:.0f}% of its CPU time. It has too "
                              "little work for so many threads, or they lack free CPUs.",
                              about(cpu->is_estimate() || cpu->is_waiting_estimated()),
                              100 * real(cpu->waiting) / real(cpu->self)),
                  {{"waiting_ns", real(cpu->waiting)}, {"cpu_ns", real(cpu->self)}}};
}

std::optional<Evidence> mostly_off_cpu(const View& view, const ReportRow& row) {
  constexpr uint64_t kLeastNs = 20'000'000;  // one preemption is no pattern
  const auto cpu = whole_sum(row, view.known.cpu_time);
  const uint64_t own_ns = profile::minus_or_zero(row.self_ns, row.cpu_wait_ns);
  if (!cpu || own_ns < kLeastNs || 2 * (cpu->self + cpu->error.value_or(0)) >= own_ns ||
      2 * row.cpu_wait_ns > row.self_ns)
    return std::nullopt;
  return Evidence{
      fmt::format("has {}{} of CPU time in a call of {}. It sleeps, waits for a lock, "
                  "a device or a file, or finds no free CPU.",
                  about(cpu->is_estimate()), duration_text(real(cpu->self) / real(row.calls)),
                  duration_text(real(row.self_ns) / real(row.calls))),
      {{"cpu_ns", real(cpu->self)}, {"wall_ns", real(row.self_ns)}}};
}

std::optional<Evidence> one_straggler(const View& view, const ReportRow& row) {
  const auto cpu = whole_sum(row, view.known.cpu_time);
  const auto most = view.teams.straggler(*row.op);
  if (!cpu || !most) return std::nullopt;
  // If it works for less than half of the op's time, the others do not wait for it.
  const auto least = profile::minus_or_zero(most->work_ns, cpu->waiting_error.value_or(0));
  if (most->times_mean * real(least) < 1.5 * real(most->work_ns) || 2 * least < row.self_ns)
    return std::nullopt;
  const double share = most->times_mean / real(view.teams.size());
  return Evidence{
      fmt::format("leaves {}{:.0f}% of its work to one of {} threads. More threads will not help "
                  "until it is split more evenly; --by thread shows the split.",
                  about(cpu->is_estimate() || cpu->is_waiting_estimated()), 100 * share,
                  view.teams.size()),
      {{"tid", most->tid}, {"times_mean", most->times_mean}, {"threads", real(view.teams.size())}}};
}

std::optional<Evidence> faults_each_call(const View& view, const ReportRow& row) {
  const auto event = view.known.find("page-faults");
  const auto faults = whole_sum(row, event);
  if (!faults || row.calls < 5) return std::nullopt;
  const auto& counts = row.source->counts();
  const auto count = std::find_if(counts.begin(), counts.end(),
                                  [&](const v1::Count& each) { return each.event() == event; });
  if (10 * count->calls_with_any() < 9 * row.calls) return std::nullopt;
  return Evidence{
      fmt::format("has page faults in {} of {} calls, {}{} a call. It gets new memory each time: "
                  "reuse its buffers, or keep the allocator from giving them back.",
                  count->calls_with_any(), row.calls, about(faults->is_estimate()),
                  count_text(real(faults->self) / real(row.calls))),
      {{"calls", real(row.calls)},
       {"calls_with_faults", real(count->calls_with_any())},
       {"faults", real(faults->self)}}};
}

std::optional<Evidence> too_short(const View& view, const ReportRow& row) {
  const auto& balances = view.summary.balances();
  const auto cpu = std::find_if(balances.begin(), balances.end(), [&](const v1::Balance& each) {
    return each.event() == view.known.cpu_time;
  });
  if (cpu == balances.end() || row.calls < 100) return std::nullopt;
  const double markers_ns = real(cpu->marker_overhead()) / real(view.all_ops.calls);
  const double call_ns = real(row.total_ns) / real(row.calls);
  if (call_ns >= 10 * markers_ns) return std::nullopt;
  return Evidence{fmt::format("takes {} a call, and its markers {}, so its figures are rough. "
                              "Mark a loop of such calls as one op.",
                              duration_text(call_ns), duration_text(markers_ns)),
                  {{"call_ns", call_ns}, {"markers_ns", markers_ns}}};
}

// Layers are for the rules that need nothing but sums. Some ops weigh as their calls do.
enum class Subject : uint8_t { kLayers, kOps, kOpsByCalls };

struct OpRule {
  const char* kind;
  const char* lead;
  std::optional<Evidence> (*evidence_in)(const View&, const ReportRow&);
  Subject subject = Subject::kLayers;
};

constexpr std::array kOpRules{
    OpRule{"reads-again", "Data read again and again", reads_again},
    OpRule{"many-misses", "Many misses", many_misses},
    OpRule{"mostly-waiting", "Mostly waiting", mostly_waiting},
    OpRule{"mostly-off-cpu", "Mostly off the CPU", mostly_off_cpu},
    OpRule{"straggler", "One straggler", one_straggler, Subject::kOps},
    OpRule{"faults-each-call", "Faults on every call", faults_each_call, Subject::kOps},
    OpRule{"too-short", "Too short to measure exactly", too_short, Subject::kOpsByCalls},
};

// Without times, an op weighs as its instructions do.
double weight_of(const View& view, const ReportRow& row, bool by_calls) {
  const auto instructions = view.known.find("instructions");
  const auto weight = [&](const ReportRow& of) {
    if (by_calls) return real(of.calls);
    if (has_times(view.process) || !instructions) return real(of.self_ns);
    return real(of.counts[*instructions].value_or(Sum{}).self);
  };
  return weight(row) / std::max(weight(view.all_ops), 1.0);
}

using WeightedFinding = std::pair<double, Finding>;

// Names the weightiest op that the rule holds for, if it or all of those together matter.
std::optional<WeightedFinding> apply_rule(const OpRule& rule, const View& view) {
  const bool by_calls = rule.subject == Subject::kOpsByCalls;
  std::vector<std::pair<double, const ReportRow*>> matches;
  double share = 0;
  for (const ReportRow& row : view.rows) {
    if (row.calls > 0 && rule.evidence_in(view, row))
      share += matches.emplace_back(weight_of(view, row, by_calls), &row).first;
  }
  if (matches.empty()) return std::nullopt;
  const auto [its_share, row] =
      *std::max_element(matches.begin(), matches.end(),
                        [](const auto& a, const auto& b) { return a.first < b.first; });
  if (by_calls ? share < 0.5 : its_share < 0.05 && share < 0.2) return std::nullopt;
  Evidence evidence = rule.evidence_in(view, *row).value_or(Evidence{});
  evidence.figures.insert(evidence.figures.end(),
                          {{"ops", real(matches.size())}, {"share", share}});
  const char* whole = by_calls                   ? "calls"
                      : !has_times(view.process) ? "ops' instructions"
                                                 : "ops' time";
  std::string text =
      fmt::format("{}: {} ({}% of the {}) {}", rule.lead, os::shorten(os::printable(row->name), 60),
                  fixed_text(100 * its_share, 0), whole, evidence.text);
  if (matches.size() > 1) {
    text += fmt::format(" The same holds for {} ({}%).", plural(matches.size() - 1, "more op"),
                        fixed_text(100 * (share - its_share), 0));
  }
  return WeightedFinding{by_calls ? 0 : share, {rule.kind, row->name, text, evidence.figures}};
}

// 0 if CPU time is not counted.
size_t busy_threads(const View& view) {
  std::map<uint32_t, uint64_t> cpu_ns;
  uint64_t busiest = 0;
  for (const v1::Row& row : view.process.rows()) {
    if (row.stage() != view.summary.stage() || !row.tid() || !view.known.cpu_time) continue;
    cpu_ns[row.tid()] +=
        ReportRow(view.process, row).counts[*view.known.cpu_time].value_or(Sum{}).self;
    busiest = std::max(busiest, cpu_ns[row.tid()]);
  }
  return static_cast<size_t>(std::count_if(cpu_ns.begin(), cpu_ns.end(), [&](const auto& each) {
    return is_busy(each.second, busiest);
  }));
}

const char* quota_advice(size_t threads, double cpus) {
  if (threads == 0) return "Count task-clock to see whose threads use it up.";
  if (real(threads) <= cpus) return "Other processes in its cgroup use the quota up.";
  return threads > 1 ? "Use fewer threads, or raise the quota." : "Raise the quota.";
}

std::optional<Finding> over_quota(const View& view) {
  const v1::CpuQuota& quota = view.process.quota();
  if (quota.throttled_periods() < 3 || 20 * quota.throttled_periods() < quota.periods())
    return std::nullopt;
  const size_t threads = busy_threads(view);
  Finding found{
      "cpu-quota",
      "",
      fmt::format("Over the CPU quota: it has {}a quota of {:g} CPU{}, and was throttled in {} "
                  "of {} periods, for {} summed over the CPUs. {}",
                  threads ? plural(threads, "busy thread") + " and " : "", quota.cpus(),
                  quota.cpus() == 1 ? "" : "s", quota.throttled_periods(), quota.periods(),
                  duration_text(real(quota.throttled_ns())), quota_advice(threads, quota.cpus())),
      {{"quota_cpus", quota.cpus()},
       {"periods", real(quota.periods())},
       {"throttled_periods", real(quota.throttled_periods())},
       {"throttled_ns", real(quota.throttled_ns())}}};
  if (threads) found.figures.emplace_back("threads", real(threads));
  return found;
}

std::optional<Finding> waits_for_cpu(const View& view) {
  constexpr uint64_t kLeastNs = 20'000'000;
  const ReportRow& all = view.all_ops;
  if (all.cpu_wait_ns < kLeastNs || 4 * all.cpu_wait_ns < all.self_ns) return std::nullopt;
  return Finding{
      "waiting-for-cpu",
      "",
      fmt::format("Waiting for a CPU: for {:.0f}% of the ops' wall time their thread was "
                  "ready, but other threads had the CPUs. Use fewer threads, or a "
                  "quieter machine; CPU times still hold.",
                  100 * real(all.cpu_wait_ns) / real(all.self_ns)),
      {{"cpu_wait_ns", real(all.cpu_wait_ns)}, {"wall_ns", real(all.self_ns)}}};
}

// Of a block's layers, the slowest, if it stands out from twins that are alike.
std::optional<WeightedFinding> odd_one_of(std::vector<const ReportRow*> twins,
                                          const std::string& block, const View& view) {
  const auto call_ns = [](const ReportRow* row) {
    return real(profile::minus_or_zero(row->self_ns, row->cpu_wait_ns)) / real(row->calls);
  };
  // As in "Gemm:12", the number is a place in the graph, and only shapes can show a likeness.
  if (twins.size() < 4 || (block.ends_with(":*") && twins[0]->shape.empty())) return std::nullopt;
  std::ranges::sort(twins, {}, call_ns);
  const ReportRow* odd = twins.back();
  const ReportRow* median = twins[twins.size() / 2];
  const auto alike = std::ranges::count(twins, median->shape, &ReportRow::shape);
  const double share =
      (call_ns(odd) - call_ns(median)) * real(odd->calls) / real(view.all_ops.self_ns);
  // The medians too, so that one slow call does not pass for a slow layer.
  if (4 * static_cast<size_t>(alike) < 3 * twins.size() || call_ns(odd) < 1.5 * call_ns(median) ||
      !(share >= 0.005) ||
      real(odd->source->time_ns().p50()) < 1.4 * real(median->source->time_ns().p50()))
    return std::nullopt;
  const auto name = [](const std::string& text) { return os::shorten(os::printable(text), 60); };
  return WeightedFinding{
      share,
      {"odd-block",
       odd->name,
       fmt::format("Unlike its twins: {} takes {} a call, and the median of {} takes {}{}.",
                   name(odd->name), duration_text(call_ns(odd)), name(block),
                   duration_text(call_ns(median)),
                   odd->shape == median->shape ? "" : "; its inputs differ too"),
       {{"call_ns", call_ns(odd)}, {"median_ns", call_ns(median)}, {"twins", real(twins.size())}}}};
}

std::optional<WeightedFinding> odd_block(const View& layers) {
  if (!has_times(layers.process)) return std::nullopt;
  const std::vector<std::string> names = block_names(layers.rows);
  std::map<std::pair<std::string, std::string>, std::vector<const ReportRow*>> blocks;
  for (size_t index = 0; const ReportRow& row : layers.rows) {
    if (row.source && row.calls >= 3) blocks[{names[index], row.type}].push_back(&row);
    ++index;
  }
  std::optional<WeightedFinding> oddest;
  for (const auto& [key, twins] : blocks) {
    auto found = odd_one_of(twins, key.first, layers);
    if (found && (!oddest || found->first > oddest->first)) oddest = std::move(found);
  }
  return oddest;
}

}  // namespace

std::vector<Finding> find_findings(const v1::Process& process, const Query& query) {
  if (!process.has_markers()) return {};
  // Ops that hold little of the time say nothing of the process.
  const bool judges_ops =
      !process.coverage().is_small() || !query.filter.empty() || !query.op.empty();
  const auto view_by = [&](const Breakdown* by) {
    Query chosen;
    chosen.by = by;
    chosen.filter = query.filter;
    chosen.op = query.op;
    return View(process, query.stage.value_or(v1::STAGE_STEADY), chosen);
  };
  std::vector<Finding> findings;
  std::vector<WeightedFinding> weighted;
  const auto keep = [&](std::optional<WeightedFinding> found) {
    if (found && judges_ops) weighted.push_back(std::move(*found));
  };
  const auto apply_rules = [&](const View& view, bool of_layers) {
    for (const OpRule& rule : kOpRules) {
      if ((rule.subject == Subject::kLayers) == of_layers) keep(apply_rule(rule, view));
    }
  };
  // One view at a time, since each may be large.
  std::optional<View> view(view_by(kByOp));
  apply_rules(*view, false);
  std::optional<Finding> lacks_cpus = over_quota(*view);
  if (!lacks_cpus && judges_ops) lacks_cpus = waits_for_cpu(*view);
  if (lacks_cpus) findings.push_back(std::move(*lacks_cpus));
  if (query.by != kByOp) {
    view.reset();
    keep(odd_block(view.emplace(view_by(kByLayer))));
    // As the rows of the same report are named.
    if (query.by == kByBlock ||
        (!query.by && is_for_people(query.format) &&
         needs_blocks(process, view->summary.stage(), {.limit = kRowsInTable}))) {
      view.reset();
      view.emplace(view_by(kByBlock));
    }
  }
  apply_rules(*view, true);
  std::stable_sort(
      weighted.begin(), weighted.end(),
      [](const WeightedFinding& a, const WeightedFinding& b) { return a.first > b.first; });
  for (WeightedFinding& each : weighted) findings.push_back(std::move(each.second));
  return findings;
}

}  // namespace opstat::client
