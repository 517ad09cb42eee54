#include <linux/capability.h>
#include <sys/resource.h>

#include "client/commands/output.h"
#include "client/connect/discovery.h"
#include "client/doctor/checks.h"
#include "client/formats/grid.h"
#include "client/launch/counted_run.h"
#include "collectors/events/machine.h"
#include "os/procfs.h"
#include "os/text.h"
#include "os/variables.h"

namespace opstat::client {
namespace {

std::string own_status(std::string_view key) {
  const std::string status = os::read_file("/proc/self/status").value_or("");
  for (const std::string_view line : os::split(status, '\n')) {
    if (line.starts_with(key)) return std::string(os::trim(line.substr(key.size())));
  }
  return "";
}

std::string register_switch(const collectors::Machine& machine) {
  if (os::read_file("/proc/sys/kernel/perf_user_access") == "0")
    return "sudo sysctl kernel.perf_user_access=1";
  const std::string file = machine.kinds.front().pmu.folder + "/rdpmc";
  return os::read_file(file) == "0" ? "echo 1 | sudo tee " + file : "";
}

Findings look_around(const DaemonOptions& options) {
  const collectors::Machine& machine = collectors::Machine::here();
  Findings found;
  found.cpu = machine.name();
  found.has_pmu = machine.has_pmu;
  found.hybrid = machine.hybrid();
  found.paranoid = std::stoi(os::read_file("/proc/sys/kernel/perf_event_paranoid").value_or("2"));
  const uint64_t held = os::parse_number("0x" + own_status("CapEff:")).value_or(0);
  found.privileged = (held >> CAP_SYS_ADMIN & 1) != 0;
  found.seccomp = own_status("Seccomp:") == "2";
  found.watchdog = os::read_file("/proc/sys/kernel/nmi_watchdog") == "1";
  found.register_switch = register_switch(machine);
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  found.lockable_bytes = held >> CAP_IPC_LOCK & 1 ? UINT64_MAX : limit.rlim_max;
  getrlimit(RLIMIT_NOFILE, &limit);
  found.descriptors = limit.rlim_cur;
  found.service_folder = os::service_folder();
  found.service = has_daemon(found.service_folder);
  found.by_broker = options.sudo || (found.service && !options.private_daemon);

  RunOptions run;
  run.command = {os::program_folder() + "/opstat", "self-test"};
  run.adapter = "none";
  run.daemon = options;
  const Outcome outcome = count_command(run);
  if (outcome.report && outcome.status->value_or(1) == 0) {
    found.self_test = outcome.report->processes(0);
  } else {
    found.no_self_test =
        outcome.report ? "the self-test did not finish" : outcome.report.error().message;
  }
  return found;
}

}  // namespace

int doctor_command(const DaemonOptions& options) {
  constexpr std::array kWords{"ok", "note", "skipped", "FAULT"};
  constexpr size_t kIndent = 27;
  std::string text;
  bool faulty = false;
  for (const Check& each : check(look_around(options))) {
    text +=
        hanging(fmt::format("{:8} {}", kWords.at(static_cast<size_t>(each.verdict)), each.subject),
                each.text, kIndent);
    if (!each.remedy.empty()) text += hanging("", "Remedy: " + each.remedy, kIndent);
    faulty = faulty || each.verdict == Check::Verdict::kFault;
  }
  const int printed = print_out(text);
  return faulty ? kFailed : printed;
}

}  // namespace opstat::client
