#include "client/doctor/examination.h"

#include <linux/capability.h>
#include <sys/resource.h>

#include "client/connect/discovery.h"
#include "client/launch/counted_run.h"
#include "client/launch/dram_bytes.h"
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

Examination::Run count_self_test(const DaemonOptions& daemon, const char* command,
                                 CountingOptions counting) {
  RunOptions run;
  run.command = {os::program_folder() + "/opstat", command};
  run.counting = std::move(counting);
  run.counting.scope = "process";
  run.counting.every = 1;
  run.adapter = "none";
  run.daemon = daemon;
  RunOutcome outcome = count_command(run, Query().for_all_rows());
  if (outcome.report && outcome.status->value_or(1) != 0)
    return fail("the self-test did not finish");
  return std::move(outcome.report);
}

}  // namespace

Examination examine(const DaemonOptions& options, bool in_full) {
  const collectors::Machine& machine = collectors::Machine::here();
  Examination found;
  found.cpu = machine.name();
  found.has_pmu = machine.has_pmu;
  found.hybrid = machine.hybrid();
  found.paranoid = std::stoi(os::read_file("/proc/sys/kernel/perf_event_paranoid").value_or("2"));
  const uint64_t held = os::parse_number("0x" + own_status("CapEff:")).value_or(0);
  found.privileged = (held >> CAP_SYS_ADMIN & 1) != 0;
  found.seccomp = own_status("Seccomp:") == "2";
  found.watchdog = os::read_file("/proc/sys/kernel/nmi_watchdog") == "1";
  found.max_sample_rate = static_cast<uint64_t>(collectors::allowed_sample_rate());
  found.register_switch = register_switch(machine);
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  found.lockable_bytes = held >> CAP_IPC_LOCK & 1 ? UINT64_MAX : limit.rlim_max;
  getrlimit(RLIMIT_NOFILE, &limit);
  found.descriptors = limit.rlim_cur;
  found.service_folder = os::service_folder();
  found.service = has_daemon(found.service_folder);
  found.by_broker = options.sudo || (found.service && !options.private_daemon);

  const auto count_exactly = [&](const std::string& events) {
    return count_self_test(options, "self-test", {events, "exact", ""});
  };
  found.exact = count_exactly("instructions,cache-misses,task-clock,page-faults");
  if (has_code_for_dram_bytes())
    found.dram_bytes =
        try_dram_bytes(options).and_then([&] { return count_exactly("dram-bytes"); });
  found.sampled = fail("this machine has no PMU");
  if (found.has_pmu || in_full)
    found.sampled = count_self_test(options, "sampled-self-test",
                                    {std::string(collectors::kDefaultEvents), "sampled", ""});
  if (!in_full || !found.has_pmu) return found;
  for (const char* set : {"cache", "tlb", "branch", "topdown", "cache-references,cache-misses"})
    found.sets[set] = count_exactly(set);
  return found;
}

}  // namespace opstat::client
