#include "daemon/viewers/reports.h"

#include "collectors/events/describe.h"
#include "opstat/v1/service.pb.h"
#include "os/clock.h"

namespace opstat::daemon {

void add_report_steps(Registry& registry, const Processes& processes, ReportJob& job,
                      const std::function<void(Process&, v1::Process& out)>& describe) {
  std::map<const void*, std::vector<std::pair<std::shared_ptr<Process>, v1::Process*>>> groups;
  for (const auto& process : processes) {
    const void* family = registry.family_of(*process).get();
    groups[family ? family : process.get()].emplace_back(process, job.report.add_processes());
  }
  job.now = os::now_ns();
  for (auto& entry : groups) {
    job.steps.emplace_back([&registry, &job, describe, group = std::move(entry.second)] {
      const auto living = std::find_if(group.begin(), group.end(),
                                       [](const auto& each) { return !each.first->finished_ns(); });
      if (living != group.end()) job.now = registry.catch_up(*living->first);
      const TimeSlice slice(registry.services().scheduler, group.front().first->account(),
                            TimeSlice::Kind::kForViewer);
      for (const auto& [process, out] : group) describe(*process, *out);
    });
  }
}

void add_whole_lives(Registry& registry, const Processes& processes, const ReportOptions& options,
                     ReportJob& job) {
  add_report_steps(registry, processes, job, [options, &job](Process& process, v1::Process& out) {
    report_process(process, options, job.now, out);
  });
  job.steps.emplace_back([processes, &job] {
    uint64_t start = job.now;
    uint64_t end = 0;
    for (const auto& process : processes) {
      start = std::min(start, process->start_ns());
      end = std::max(end, process->finished_ns().value_or(job.now));
    }
    collectors::describe_window(start, end, job.report);
  });
}

Result<> start_report(Registry& registry, const Caller& caller, const v1::GetReportRequest& request,
                      ReportJob& job) {
  const Processes found = registry.find(caller, request.pid());
  if (request.pid() && found.empty()) return not_counted(request.pid());
  add_whole_lives(
      registry, found,
      {.brief = request.brief(), .naming = request.code_detail() ? &job.naming : nullptr}, job);
  return {};
}

}  // namespace opstat::daemon
