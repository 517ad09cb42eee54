// Compares the counts of the self-tests with what they must be.
#include <cmath>

#include "client/doctor/checks.h"
#include "client/doctor/self_test.h"
#include "client/model/numbers.h"
#include "client/model/quantity_text.h"
#include "client/model/view.h"

namespace opstat::client {
namespace {

using Verdict = Check::Verdict;
// By kind of core: the count for each call.
using Counts = std::map<std::string, Quantity>;

Counts counts_of(const Examination::Run& run, const char* op, const char* event) {
  Counts counts;
  const View view(run->processes(0), v1::STAGE_ALL, {});
  for (const ReportRow& row : view.rows) {
    if (row.name != op || row.calls == 0) continue;
    counts[row.type] =
        1 / static_cast<double>(row.calls) * view.count(row, view.known.find(event).value());
  }
  if (counts.empty()) counts[""] = {};
  return counts;
}

// What is shown and judged for each kind of core.
class Answer {
 public:
  void add(const std::string& kind, const std::string& text, bool is_right) {
    text_ += (text_.empty() ? "" : "; ") + text + (kind.empty() ? "" : " on " + kind);
    is_right_ = is_right_ && is_right;
  }
  Check check(const char* subject, const char* remedy) const {
    if (is_right_) return {subject, Verdict::kOk, text_};
    return {subject, Verdict::kFault, text_, remedy};
  }

 private:
  std::string text_;
  bool is_right_ = true;
};

std::optional<Check> unless_counted(const Examination::Run& run, const char* subject,
                                    const char* event) {
  if (!run) return Check{subject, Verdict::kFault, run.error().message, "mend the faults above"};
  if (check_counted(run, event)) return std::nullopt;
  return Check{subject, Verdict::kSkipped, fmt::format("there is no count of {}", event)};
}

// Every PMU counts instructions, so one that does not is broken or in use.
Check counters(const Examination& found) {
  if (!found.has_pmu || !why_not_opened(found).empty())
    return {"Counters", Verdict::kSkipped, "none can be opened"};
  if (const auto counted = check_counted(found.exact, "instructions"); !counted) {
    return {"Counters", Verdict::kFault,
            "instructions cannot be counted, because " + counted.error().message,
            "stop the other profiler, or have the hypervisor pass the counters on"};
  }
  if (const auto counted = check_counted(found.exact, "cache-misses"); !counted) {
    return {"Counters", Verdict::kNote,
            "cache-misses cannot be counted, because " + counted.error().message,
            "see `opstat events` for what can, or use `opstat run --simulate`"};
  }
  return {"Counters", Verdict::kOk, "instructions and cache-misses can be counted"};
}

Check exact_count(const Examination& found, const char* subject, const char* op, const char* event,
                  uint64_t truth) {
  if (const auto check = unless_counted(found.exact, subject, event)) return *check;
  Answer answer;
  const auto wanted = static_cast<double>(truth);
  for (const auto& [kind, count] : counts_of(found.exact, op, event)) {
    // On x86 each interrupt adds an instruction.
    answer.add(kind, fmt::format("{:.0f} {} of {}", count.value, event, truth),
               std::abs(count.value - wanted) <= wanted / 1000 + 2);
  }
  return answer.check(subject,
                      "do not trust this event here; see whether `perf stat` is as far off");
}

Check pointer_chase(const Examination& found) {
  if (const auto check = unless_counted(found.exact, "Pointer chase", "cache-misses"))
    return *check;
  Answer answer;
  Counts within = counts_of(found.exact, "chase-small", "cache-misses");
  for (const auto& [kind, count] : counts_of(found.exact, "chase-large", "cache-misses")) {
    const double large = count.value / kChasedPointers;
    const double small = within[kind].value / kChasedPointers;
    // Walks of the page tables miss too.
    answer.add(
        kind,
        fmt::format("{:.2f} misses a load beyond the cache, and {:.2f} within it", large, small),
        large >= 0.6 && large <= 5 && small <= 0.02);
  }
  return answer.check("Pointer chase", "do not trust cache-misses here; try `-e cache`");
}

// A stream shows whether the event has the prefetchers' reads, and a chase within the L2 whether it
// has reads that a cache answered.
Check dram_stream(const Examination::Run& run) {
  if (const auto counted = check_counted(run, "dram-bytes"); !counted) {
    return {"DRAM stream", Verdict::kNote,
            "dram-bytes cannot be counted, because " + counted.error().message,
            "count llc-misses, or use `opstat run --simulate -e dram-bytes`"};
  }
  Answer answer;
  Counts within = counts_of(run, "chase-medium", "dram-bytes");
  for (const auto& [kind, count] : counts_of(run, "stream", "dram-bytes")) {
    const double share = count.value / kStreamedBytes;
    const double each_load = within[kind].value / kChasedPointers;
    answer.add(kind,
               fmt::format("dram-bytes has {:.0f}% of a stream of {} MB, and {:.1f} bytes a load "
                           "within the cache",
                           100 * share, kStreamedBytes / 1'000'000, each_load),
               std::abs(share - 1) <= 0.15 && each_load <= 3);
  }
  return answer.check("DRAM stream",
                      "do not trust dram-bytes here, nor the metric traffic and the finding "
                      "reads-again, which come from it");
}

// `truth` is an op of the exact self-test, and `slack` is how far its two runs may differ.
Check sampled_count(const Examination& found, const char* subject, const char* op,
                    const char* event, const char* truth, double slack) {
  for (const Examination::Run* run : {&found.exact, &found.sampled}) {
    if (const auto check = unless_counted(*run, subject, event)) return *check;
  }
  Answer answer;
  Counts exact = counts_of(found.exact, truth, event);
  for (const auto& [kind, count] : counts_of(found.sampled, op, event)) {
    const double wanted = exact[kind].value;
    const double allowed = 2 * count.error.value_or(0) + slack * wanted;
    const std::string text = count.is_absent() ? "no" : marked_text(count, count_text);
    answer.add(kind, fmt::format("{} {} a call, for {} counted", text, event, count_text(wanted)),
               count.value > 0 && std::abs(count.value - wanted) <= allowed);
  }
  return answer.check(subject, "see under Sampling");
}

// The daemon's own caveats say why samples did not come.
Check sampling(const Examination& found, const std::vector<Check>& counts) {
  const bool agree = std::ranges::count(counts, Verdict::kFault, &Check::verdict) == 0;
  if (agree && counts.front().verdict == Verdict::kSkipped)
    return {"Sampling", Verdict::kSkipped, "there are no hardware counters to sample"};
  if (agree) return {"Sampling", Verdict::kOk, "the samples agree with the counters"};
  if (!found.sampled)
    return {"Sampling", Verdict::kFault, found.sampled.error().message, "mend the faults above"};
  std::string cause = "the samples do not agree with the counters";
  for (const v1::Caveat& caveat : found.sampled->processes(0).caveats()) {
    if (caveat.kind() == "no-samples" || caveat.kind() == "cannot-sample") cause = caveat.text();
  }
  return {"Sampling", Verdict::kFault, cause,
          "in a virtual machine, have the hypervisor deliver the PMU's interrupts; until then use "
          "--mode exact, which leaves out threads without markers"};
}

}  // namespace

std::vector<Check> check_known_answers(const Examination& found) {
  const std::vector<Check> sampled{
      sampled_count(found, "Sampled loop", "loop", "instructions", "loop", 0.03),
      sampled_count(found, "Unmarked loop", "unmarked-loop", "instructions", "loop", 0.03),
      sampled_count(found, "Unmarked chase", "unmarked-chase", "cache-misses", "chase-large", 0.3)};
  std::vector<Check> checks{
      counters(found), exact_count(found, "Fresh pages", "touch", "page-faults", kTouchedPages),
      exact_count(found, "Known loop", "loop", "instructions", kLoopInstructions),
      pointer_chase(found)};
  if (found.dram_bytes) checks.push_back(dram_stream(*found.dram_bytes));
  checks.insert(checks.end(), sampled.begin(), sampled.end());
  checks.push_back(sampling(found, sampled));
  return checks;
}

}  // namespace opstat::client
