#include "collectors/request/request.h"

#include <algorithm>

#include "os/clock.h"

#include "os/text.h"

namespace opstat::collectors {
namespace {

using Purpose = OpenRequest::Purpose;

// Shorter ones, of an event as frequent as cycles, would do little but interrupt the thread.
constexpr uint32_t kShortestPeriod = 128;

bool is_allowed_in_group(const OpenRequest& request, std::span<const uint32_t> core_pmu_types) {
  using enum EventCode::Modes;
  const EventCode& code = request.code;
  const bool has_known_modes = code.modes == kUser || code.modes == kKernel || code.modes == kBoth;
  if (!has_known_modes || (code.counts_kernel() && code.type == PERF_TYPE_BREAKPOINT)) return false;
  if (code.type == PERF_TYPE_TRACEPOINT) return false;
  if (request.wake_bytes && code.is_frequent() && request.period < kShortestPeriod) return false;
  if (code.type < PERF_TYPE_MAX && code.type != PERF_TYPE_RAW) return true;
#ifdef __x86_64__
  constexpr uint64_t kAnyThread = 1 << 21;  // would count the core's other thread, whoever's it is
  if (code.config & kAnyThread) return false;
#endif
  return code.type == PERF_TYPE_RAW ||
         std::find(core_pmu_types.begin(), core_pmu_types.end(), code.type) != core_pmu_types.end();
}

bool allowed(const OpenRequest& request, std::span<const uint32_t> core_pmu_types) {
  const EventCode& code = request.code;
  if (request.tid == 0 || request.tid > INT32_MAX) return false;
  switch (request.purpose) {
    case Purpose::kGroupLeader:
    case Purpose::kGroupMember:
      return is_allowed_in_group(request, core_pmu_types);
    case Purpose::kTimer:
      return !code.counts_kernel() && code.is_task_clock() && request.period >= os::kMillisecond;
    case Purpose::kTotal:
    case Purpose::kRecords:
    case Purpose::kDoorbell:
    case Purpose::kFaults:
    case Purpose::kSomeFaults:
      return !code.counts_kernel() &&
             (code.is_page_faults() ||
              (code.type == PERF_TYPE_SOFTWARE && code.config == PERF_COUNT_SW_DUMMY));
  }
  return false;  // the request comes from another process, and may hold any number
}

void ask_for_samples(const OpenRequest& request, uint64_t sample_type, perf_event_attr& attr) {
  attr.sample_period = std::max(request.period, 1U);
  attr.sample_type = sample_type;
  attr.watermark = 1;
  attr.wakeup_watermark = request.wake_bytes;
  attr.use_clockid = 1;
  attr.clockid = os::kClock;
}

void ask_for_records(const OpenRequest& request, perf_event_attr& attr) {
  ask_for_samples(request, kCpuSampleType, attr);
  attr.sample_id_all = 1;
  attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
  attr.inherit = request.cpu >= 0;
  attr.inherit_thread = attr.inherit && !request.with_children;
  attr.task = request.purpose == Purpose::kRecords || request.purpose == Purpose::kDoorbell;
  if (request.purpose == Purpose::kRecords) {
    attr.context_switch = 1;
    attr.comm = attr.comm_exec = 1;
    attr.mmap = attr.mmap2 = 1;
  }
}

}  // namespace

Result<> fill_attr(const OpenRequest& request, std::span<const uint32_t> core_pmu_types,
                   perf_event_attr& attr) {
  if (!allowed(request, core_pmu_types)) return fail_errno("refused", EPROTO);
  attr = {};
  attr.size = sizeof attr;
  attr.type = request.code.type;
  attr.bp_type = request.code.breakpoint_type;
  attr.config = request.code.config;
  attr.config1 = request.code.config1;
  attr.config2 = request.code.config2;
  attr.exclude_user = request.code.modes == EventCode::Modes::kKernel;
  attr.exclude_kernel = !request.code.counts_kernel();
  attr.exclude_hv = 1;
  attr.disabled = request.purpose != Purpose::kGroupMember;
  attr.enable_on_exec = attr.disabled && request.from_exec;

  if (request.purpose == Purpose::kTotal) {
    attr.inherit = 1;
    attr.inherit_thread = 1;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
  } else if (request.purpose != Purpose::kGroupLeader && request.purpose != Purpose::kGroupMember) {
    ask_for_records(request, attr);
  } else {
    attr.read_format =
        PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    if (request.wake_bytes) ask_for_samples(request, kGroupSampleType, attr);
#ifdef __aarch64__
    if (request.code.is_hardware() && !request.wake_bytes)
      attr.config1 |= 2;  // asks for access by mrs
#endif
  }
  return {};
}

std::string explain_refusal(int code, const OpenRequest& request, std::string_view paranoid_level,
                            bool has_pmu) {
  // Debian's and Ubuntu's kernels then want more than CAP_PERFMON.
  const bool is_strict = os::parse_number(paranoid_level).value_or(0) > 2;
  // Only a kernel with perf events has a level.
  if (code == ENOSYS && paranoid_level != "unknown") code = EPERM;
  switch (code) {
    case EACCES:
      return fmt::format(
          "the kernel does not let this user count (kernel.perf_event_paranoid is {}); {}"
          "start the opstatd service, or use `opstat run --sudo`",
          paranoid_level, is_strict ? "run `sudo sysctl kernel.perf_event_paranoid=2`, " : "");
    case EPERM:
      return fmt::format(
          "a container's seccomp filter seems to forbid perf_event_open; {}{}",
          secure_getenv("KUBERNETES_SERVICE_HOST")
              ? "add PERFMON to its securityContext's capabilities"
              : "give Docker or Podman `--cap-add PERFMON`",
          is_strict ? ", and on the host run `sudo sysctl kernel.perf_event_paranoid=2`" : "");
    case ENOENT:
    case ENODEV:
    case EOPNOTSUPP:
      if (has_pmu) return "this CPU has no such counter (see `opstat events`)";
      return "this machine has no PMU; `opstat run --simulate` works, 50 to 2,000 times slower";
    case ENXIO:
      return "the event needs a register, such as Intel's offcore response, that this machine or "
             "its hypervisor withholds; name another event";
    case EMFILE:
    case ENFILE:
      return "opstatd has run out of file descriptors; raise `ulimit -n`, or LimitNOFILE in its "
             "unit";
    case ENOSYS:
      return "this kernel was built without perf events; use one with CONFIG_PERF_EVENTS";
    case EBUSY:
    case ENOSPC:
      return "the hardware's counters are all taken; stop the other profiler, or name fewer events";
    case ESRCH:
      return "the thread ended before it could be counted";
    case EPROTO:
      return request.code.counts_kernel()
                 ? "--sudo counts user mode only; run opstat itself as root"
                 : "opstat counts only events of the thread itself; choose another";
    case EPIPE:
      return "opstat-broker has ended; restart opstatd";
    case EINVAL:
      if (request.purpose == Purpose::kGroupMember) {
        return "the CPU cannot count it, or not beside the events before it; name fewer with -e";
      }
      return request.purpose == Purpose::kGroupLeader
                 ? "the CPU cannot count it as written; choose another with -e"
                 : "this kernel is too old; opstat needs Linux 5.14 or later";
    default:
      return "perf_event_open failed: " + std::generic_category().message(code);
  }
}

}  // namespace opstat::collectors
