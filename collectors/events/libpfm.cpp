#include "collectors/events/libpfm.h"

#include <perfmon/pfmlib_perf_event.h>

namespace opstat::collectors {
namespace {

bool started() {
  static const bool kStarted = pfm_initialize() == PFM_SUCCESS;
  return kStarted;
}

}  // namespace

Result<EventCode> ask_libpfm(const std::string& name) {
  perf_event_attr attr{};
  attr.size = sizeof attr;
  pfm_perf_encode_arg_t argument{};
  argument.attr = &attr;
  argument.size = sizeof argument;
  const int status =
      started() ? pfm_get_os_event_encoding(name.c_str(), PFM_PLM3, PFM_OS_PERF_EVENT, &argument)
                : PFM_ERR_NOTFOUND;
  if (status != PFM_SUCCESS) {
    return fail(Error{fmt::format("libpfm4 says: {}", pfm_strerror(status)),
                      status == PFM_ERR_NOTFOUND ? ENOENT : EINVAL});
  }
  if (!attr.exclude_kernel && attr.type != PERF_TYPE_SOFTWARE)
    return fail("for kernel mode, end its name in :k or :uk");
  return EventCode{attr.type, 0, attr.config, attr.config1, attr.config2};
}

std::vector<std::string> libpfm_names() {
  std::vector<std::string> names;
  for (int index = 0; started() && index < PFM_PMU_MAX; ++index) {
    pfm_pmu_info_t pmu{};
    pmu.size = sizeof pmu;
    if (pfm_get_pmu_info(static_cast<pfm_pmu_t>(index), &pmu) != PFM_SUCCESS || !pmu.is_present ||
        pmu.type != PFM_PMU_TYPE_CORE)
      continue;
    for (int event = pmu.first_event; event != -1; event = pfm_get_event_next(event)) {
      pfm_event_info_t info{};
      info.size = sizeof info;
      if (pfm_get_event_info(event, PFM_OS_NONE, &info) == PFM_SUCCESS)
        names.emplace_back(info.name);
    }
  }
  return names;
}

}  // namespace opstat::collectors
