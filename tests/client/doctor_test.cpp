// The doctor's verdicts on what no test machine has. tests/guest has it on broken PMUs.
#include "client/doctor/checks.h"
#include "tests/catch.h"

namespace opstat::client {
namespace {

using Verdict = Check::Verdict;
using Counts = std::array<uint64_t, 4>;

v1::Report report_of(const std::map<std::string, Counts>& ops, v1::Method method) {
  v1::Report report;
  v1::Process& process = *report.add_processes();
  process.add_summaries()->set_stage(v1::STAGE_ALL);
  for (const char* name : {"instructions", "cache-misses", "page-faults", "task-clock"}) {
    v1::Event& event = *process.add_events();
    event.set_name(name);
    event.set_generic_name(name);
    event.set_available(true);
  }
  for (const auto& [name, counts] : ops) {
    v1::Row& row = *process.add_rows();
    row.set_stage(v1::STAGE_ALL);
    row.set_breakdown(v1::BREAKDOWN_OP);
    row.set_op(static_cast<uint32_t>(process.ops_size()));
    row.set_calls(1);
    process.add_ops()->set_name(name);
    for (uint32_t event = 0; event < counts.size(); ++event) {
      v1::Count& count = *row.add_counts();
      count.set_event(event);
      count.set_self(counts[event]);
      count.set_method(method);
      count.set_error(method == v1::METHOD_SAMPLED ? counts[event] / 10 : 0);
    }
  }
  return report;
}

struct Patient {
  Patient() { found.has_pmu = true; }

  std::map<std::string, Check> checks() {
    if (found.exact->processes().empty()) found.exact = report_of(exact, v1::METHOD_EXACT);
    found.sampled = report_of(sampled, v1::METHOD_SAMPLED);
    found.sampled->mutable_processes(0)->set_groups(4);
    std::map<std::string, Check> all;
    for (const Check& each : check(found)) {
      all[each.subject] = each;
      CHECK(each.remedy.empty() ==
            (each.verdict == Verdict::kOk || each.verdict == Verdict::kSkipped));
    }
    return all;
  }
  std::string faults() {
    std::string text;
    for (const auto& [subject, each] : checks())
      text += each.verdict == Verdict::kFault ? subject + ";" : "";
    return text;
  }

  Examination found;
  std::map<std::string, Counts> exact{{"loop", {10'000'020}},
                                      {"touch", {0, 0, 1000}},
                                      {"chase-small", {0, 100}},
                                      {"chase-large", {0, 300'000}}};
  std::map<std::string, Counts> sampled{
      {"loop", {10'900'000}}, {"unmarked-loop", {9'000'000}}, {"unmarked-chase", {0, 270'000}}};
};

}  // namespace

TEST_CASE("The doctor believes only right answers") {
  CHECK(Patient().faults().empty());
  Patient misses_in_cache;
  misses_in_cache.exact["chase-small"][1] = 12'500;
  CHECK(misses_in_cache.faults() == "Pointer chase;");
  Patient overcounts;
  overcounts.exact["loop"][0] = 10'020'000;
  CHECK(overcounts.faults() == "Known loop;");
  Patient loses_samples;
  loses_samples.sampled["unmarked-loop"][0] = 7'000'000;
  loses_samples.sampled.erase("unmarked-chase");
  CHECK(loses_samples.faults() == "Sampling;Unmarked chase;Unmarked loop;");
}

TEST_CASE("The doctor trusts dram-bytes within 15% of a stream, and if cached loads add nothing") {
  const auto faults = [](uint64_t stream, uint64_t cached) {
    Patient patient;
    v1::Report report =
        report_of({{"stream", {stream}}, {"chase-medium", {cached}}}, v1::METHOD_EXACT);
    v1::Event& event = *report.mutable_processes(0)->mutable_events(0);
    event.set_name("dram-bytes");
    event.set_generic_name("dram-bytes");
    patient.found.dram_bytes = report;
    return patient.faults();
  };
  CHECK(faults(27'500'000, 100'000).empty());
  CHECK(faults(36'500'000, 100'000).empty());
  CHECK(faults(27'000'000, 100'000) == "DRAM stream;");
  CHECK(faults(37'000'000, 100'000) == "DRAM stream;");
  CHECK(faults(32'000'000, 16'000'000) == "DRAM stream;");
}

TEST_CASE("A paranoid level is a fault only if the kernel refuses") {
  Patient patient;
  patient.found.paranoid = 3;
  CHECK(patient.faults().empty());
  for (v1::Event& event : *patient.found.exact->mutable_processes(0)->mutable_events()) {
    event.set_available(false);
    event.set_reason("kernel.perf_event_paranoid is 3");
  }
  CHECK(patient.faults() == "Capabilities;Paranoid level;");
}

TEST_CASE("The doctor counts a descriptor for each of a thread's groups") {
  Patient patient;
  patient.found.descriptors = 1024;
  CHECK(patient.checks()["Descriptors"].text ==
        "1024: counters for up to 63 marking threads, at 4 each");
}

}  // namespace opstat::client
