#include "client/doctor/checks.h"

#include <cmath>

#include "client/analysis/view.h"
#include "client/doctor/self_test.h"
#include "client/formats/numbers.h"

namespace opstat::client {
namespace {

using Verdict = Check::Verdict;

constexpr const char* kUseBroker =
    "start the service with `sudo systemctl start opstatd`, or pass --sudo";

// Why the self-test has no count of an event; empty if it has.
std::string why_not(const Findings& found, std::string_view name) {
  if (!found.self_test) return found.no_self_test;
  for (const v1::Event& event : found.self_test->events()) {
    if (event.name() == name) return event.reason();
  }
  return "it was not asked for";
}

double count_of(const Findings& found, const char* op, const char* event) {
  const View view(*found.self_test, v1::STAGE_ALL, {});
  const auto index = view.known.find(event);
  for (const Line& line : view.lines) {
    if (index && line.name == op)
      return static_cast<double>(line.counts[*index].value_or(Sum{}).self);
  }
  return 0;
}

Check pmu(const Findings& found) {
  if (found.has_pmu) return {"PMU", Verdict::kOk, found.cpu};
  return {"PMU", Verdict::kFault, "there is none, so no cycles, instructions or cache misses",
          "use a physical machine, or a virtual one with its PMU turned on (QEMU: -cpu host); or "
          "`opstat run --simulate`"};
}

Check paranoid(const Findings& found) {
  const std::string level = fmt::format("kernel.perf_event_paranoid is {}", found.paranoid);
  if (found.paranoid <= 2)
    return {"Paranoid level", Verdict::kOk, level + ", so any user may count their own programs"};
  if (found.privileged || found.by_broker)
    return {"Paranoid level", Verdict::kOk, level + ", which takes a capability"};
  return {"Paranoid level", Verdict::kFault, level + ", so an ordinary user may count nothing",
          kUseBroker};
}

Check capabilities(const Findings& found) {
  const bool refused = why_not(found, "task-clock").find("paranoid") != std::string::npos;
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

Check container_filter(const Findings& found) {
  if (why_not(found, "task-clock").find("seccomp") != std::string::npos) {
    return {"Container filter", Verdict::kFault, "perf_event_open is forbidden",
            "allow that call in the seccomp profile, or add the capability (docker run --cap-add "
            "PERFMON)"};
  }
  return {"Container filter", Verdict::kOk,
          found.seccomp ? "there is one, and it did not refuse" : "there is none"};
}

Check watchdog(const Findings& found) {
  if (!found.watchdog) return {"NMI watchdog", Verdict::kOk, "off"};
  return {"NMI watchdog", Verdict::kNote,
          "it holds one counter, so long lists of events take turns sooner",
          "sudo sysctl kernel.nmi_watchdog=0"};
}

Check registers(const Findings& found) {
  if (!why_not(found, "instructions").empty())
    return {"Register access", Verdict::kSkipped, "there are no hardware counters to read"};
  const v1::Process& process = *found.self_test;
  std::string way;
  for (const v1::Thread& thread : process.threads()) way += thread.read_by();
  double ns = 0;
  for (const v1::Row& row : process.rows()) {
    if (row.breakdown() != v1::BREAKDOWN_PATH ||
        process.ops(static_cast<int>(row.op())).name() != "around-empty")
      continue;
    ns = static_cast<double>(row.time_ns().total()) / 100;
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

Check locked_memory(const Findings& found) {
  constexpr uint64_t kEnough = 2 << 20;
  if (found.lockable_bytes >= kEnough || found.service)
    return {"Locked memory", Verdict::kOk, "enough for the kernel's rings"};
  return {"Locked memory", Verdict::kNote,
          fmt::format("only {} KB, so bursts of faults may go unattributed",
                      found.lockable_bytes >> 10),
          "raise `ulimit -l` to 8192, or use the service"};
}

Check descriptors(const Findings& found) {
  const std::string text =
      fmt::format("{}: counters for up to {} marking threads", found.descriptors,
                  std::min<uint64_t>(found.descriptors, 16'384) / 4 - 1);
  if (found.descriptors >= 1024) return {"Descriptors", Verdict::kOk, text};
  return {"Descriptors", Verdict::kNote, text, "raise `ulimit -n` to 4096"};
}

Check service(const Findings& found) {
  if (found.service && !found.self_test)
    return {"Service", Verdict::kFault, found.no_self_test,
            "see `journalctl -u opstatd`, and restart it"};
  if (found.service) return {"Service", Verdict::kOk, "running in " + found.service_folder};
  return {"Service", Verdict::kNote, "not running; `opstat run` does without, but servers need it",
          "sudo systemctl start opstatd"};
}

Check known_answer(const Findings& found, const char* subject, const char* op, const char* event,
                   uint64_t truth) {
  if (const std::string reason = why_not(found, event); !reason.empty()) {
    return {subject, found.self_test ? Verdict::kSkipped : Verdict::kFault,
            found.self_test ? fmt::format("there is no count of {}", event) : reason};
  }
  // On x86 each interrupt adds an instruction.
  const double counted = count_of(found, op, event);
  const std::string text = fmt::format("{:.0f} {} of {}", counted, event, truth);
  if (std::abs(counted - static_cast<double>(truth)) <= static_cast<double>(truth) / 1000 + 2)
    return {subject, Verdict::kOk, text};
  return {subject, Verdict::kFault, text,
          "do not trust this event here; see whether `perf stat` is as far off"};
}

Check pointer_chase(const Findings& found) {
  if (!why_not(found, "cache-misses").empty())
    return {"Pointer chase", Verdict::kSkipped, "there is no count of cache-misses"};
  const double large = count_of(found, "chase-large", "cache-misses") / kChasedPointers;
  const double small = count_of(found, "chase-small", "cache-misses") / kChasedPointers;
  const std::string text =
      fmt::format("{:.2f} misses a load beyond the cache, and {:.2f} within it", large, small);
  if (large >= 0.3 && large <= 5 && small <= 0.02) return {"Pointer chase", Verdict::kOk, text};
  return {"Pointer chase", Verdict::kFault, text, "do not trust cache-misses here; try `-e cache`"};
}

}  // namespace

std::vector<Check> check(const Findings& found) {
  return {pmu(found),
          paranoid(found),
          capabilities(found),
          container_filter(found),
          watchdog(found),
          registers(found),
          locked_memory(found),
          descriptors(found),
          service(found),
          known_answer(found, "Fresh pages", "touch", "page-faults", kTouchedPages),
          known_answer(found, "Known loop", "loop", "instructions", kLoopInstructions),
          pointer_chase(found)};
}

}  // namespace opstat::client
