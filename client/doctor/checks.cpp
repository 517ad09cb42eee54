#include "client/doctor/checks.h"

#include "client/doctor/self_test.h"
#include "client/model/numbers.h"
#include "client/model/refusal.h"
#include "client/model/report_row.h"

namespace opstat::client {
namespace {

using Verdict = Check::Verdict;

constexpr const char* kUseBroker =
    "start the service with `sudo systemctl start opstatd`, or pass --sudo";

bool was_refused(const Examination& found, std::string_view by) {
  return why_not_opened(found).find(by) != std::string::npos;
}

Check pmu(const Examination& found) {
  if (found.has_pmu) return {"PMU", Verdict::kOk, found.cpu};
  return {"PMU", Verdict::kFault, "there is none, so no cycles, instructions or cache misses",
          "use a physical machine, or a virtual one with its PMU turned on (QEMU: -cpu host); or "
          "`opstat run --simulate`"};
}

Check paranoid(const Examination& found) {
  const std::string level = fmt::format("kernel.perf_event_paranoid is {}", found.paranoid);
  if (found.paranoid <= 2)
    return {"Paranoid level", Verdict::kOk, level + ", so any user may count their own programs"};
  if (found.privileged || found.by_broker)
    return {"Paranoid level", Verdict::kOk, level + ", which takes a capability"};
  // Only Debian's and Ubuntu's kernels give a level above 2 a meaning of its own.
  if (!was_refused(found, "paranoid"))
    return {"Paranoid level", Verdict::kOk, level + ", but this kernel did not refuse"};
  return {"Paranoid level", Verdict::kFault,
          level + ", so an ordinary user gets only times and faults",
          fmt::format("run `sudo sysctl kernel.perf_event_paranoid=2`, {}", kUseBroker)};
}

Check capabilities(const Examination& found) {
  const bool refused = was_refused(found, "paranoid") && !was_refused(found, "seccomp");
  if (refused && found.by_broker) {
    return {"Capabilities", Verdict::kFault, "opstat-broker lacks what this kernel asks for",
            "give opstat-broker@.service AmbientCapabilities=CAP_PERFMON CAP_SYS_ADMIN"};
  }
  if (refused)
    return {"Capabilities", Verdict::kFault, "you have none that allow counting", kUseBroker};
  return {"Capabilities", Verdict::kOk,
          found.by_broker    ? "opstat-broker opens the events"
          : found.privileged ? "you have them"
                             : "none are needed"};
}

Check container_filter(const Examination& found) {
  if (was_refused(found, "seccomp")) {
    return {"Container filter", Verdict::kFault,
            "perf_event_open is forbidden, so you get only times and faults",
            "give Docker or Podman `--cap-add PERFMON`, or allow that call in the seccomp profile"};
  }
  return {"Container filter", Verdict::kOk,
          found.seccomp ? "there is one, and it did not refuse" : "there is none"};
}

Check watchdog(const Examination& found) {
  if (!found.watchdog) return {"NMI watchdog", Verdict::kOk, "off"};
  return {"NMI watchdog", Verdict::kNote,
          "it holds one counter, so long lists of events take turns sooner",
          "sudo sysctl kernel.nmi_watchdog=0"};
}

Check sample_rate(const Examination& found) {
  constexpr uint64_t kEnough = 8000;  // a sampled event is kept to an eighth of it
  const std::string text =
      fmt::format("the kernel allows {} samples a second", found.max_sample_rate);
  if (found.max_sample_rate >= kEnough) return {"Sample rate", Verdict::kOk, text};
  return {"Sample rate", Verdict::kNote, text + ", so sampled counts take longer to become precise",
          "sudo sysctl kernel.perf_event_max_sample_rate=25000"};
}

Check registers(const Examination& found) {
  if (!check_counted(found.exact, "instructions"))
    return {"Register access", Verdict::kSkipped, "there are no hardware counters to read"};
  const v1::Process& process = found.exact->processes(0);
  std::string way;
  for (const v1::Thread& thread : process.threads()) way += thread.read_by();
  double ns = 0;
  for (const v1::Row& row : process.rows()) {
    if (row.breakdown() != v1::BREAKDOWN_PATH || op_at(process, row.op()).name() != "around-empty")
      continue;
    ns = static_cast<double>(row.time_ns().total()) / kEmptyCalls;
  }
  const std::string cost = fmt::format(", and a begin and end take {}", duration_text(ns));
  if (way != "read") return {"Register access", Verdict::kOk, "markers use " + way + cost};
  if (!found.register_switch.empty()) {
    return {"Register access", Verdict::kNote, "it is off, so markers use read()" + cost,
            found.register_switch};
  }
  return {"Register access", Verdict::kOk,
          (found.hybrid ? "with two kinds of core markers use read()"
                        : "markers use read(), which is cheaper here") +
              cost};
}

Check locked_memory(const Examination& found) {
  constexpr uint64_t kEnough = 2 << 20;
  if (found.lockable_bytes >= kEnough || found.service)
    return {"Locked memory", Verdict::kOk, "enough for the kernel's rings"};
  return {"Locked memory", Verdict::kNote,
          fmt::format("only {} KB, so bursts of faults may go unattributed",
                      found.lockable_bytes >> 10),
          "raise `ulimit -l` to 8192, or use the service"};
}

Check descriptors(const Examination& found) {
  // In exact mode a marking thread keeps one for each group, in the top quarter of the table.
  const uint64_t each = found.sampled ? found.sampled->processes(0).groups() : 0;
  const uint64_t spare = std::min<uint64_t>(found.descriptors, 16'384) / 4 - 1;
  const std::string text =
      each ? fmt::format("{}: counters for up to {} marking threads, at {} each", found.descriptors,
                         spare / each, each)
           : fmt::format("{}; the default events take none for each thread", found.descriptors);
  if (found.descriptors >= 1024) return {"Descriptors", Verdict::kOk, text};
  return {"Descriptors", Verdict::kNote, text, "raise `ulimit -n` to 4096"};
}

Check service(const Examination& found) {
  if (found.service && !found.exact)
    return {"Service", Verdict::kFault, found.exact.error().message,
            "see `journalctl -u opstatd`, and restart it"};
  if (found.service) return {"Service", Verdict::kOk, "running in " + found.service_folder};
  return {"Service", Verdict::kNote, "not running; `opstat run` does without, but servers need it",
          "install the .deb or the tarball; if you have, `sudo systemctl start opstatd`"};
}

}  // namespace

const char* word_of(Verdict verdict) {
  switch (verdict) {
    case Verdict::kOk:
      return "ok";
    case Verdict::kNote:
      return "note";
    case Verdict::kSkipped:
      return "skipped";
    case Verdict::kFault:
      break;
  }
  return "fault";
}

Result<> check_counted(const Examination::Run& run, std::string_view event) {
  if (!run) return fail(run.error());
  for (const v1::Event& each : run->processes(0).events()) {
    if (each.name() == event) return each.available() ? Result<>() : fail(Error{each.reason()});
  }
  return fail("it was not asked for");
}

std::string why_not_opened(const Examination& found) {
  // An older service has no CPU time either.
  const Result<> counted = check_counted(found.exact, "task-clock");
  return counted ? std::string(why_refused(found.exact->processes(0))) : counted.error().message;
}

std::vector<Check> check(const Examination& found) {
  std::vector<Check> checks{
      pmu(found),         paranoid(found),    capabilities(found), container_filter(found),
      watchdog(found),    sample_rate(found), registers(found),    locked_memory(found),
      descriptors(found), service(found)};
  std::ranges::move(check_known_answers(found), std::back_inserter(checks));
  return checks;
}

}  // namespace opstat::client
