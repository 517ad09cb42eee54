#include "daemon/viewers/reports.h"

#include "opstat/v1/service.pb.h"

namespace opstat::daemon {

// Neighbours of one family share a step, since it catches all of its members up at once.
void add_report_steps(Registry& registry, const Processes& processes, ReportJob& job,
                      const std::function<void(Process&, uint64_t now)>& take) {
  constexpr size_t kMostInStep = 16;
  for (auto next = processes.begin(); next != processes.end();) {
    Processes some{*next++};
    while (next != processes.end() && some.size() < kMostInStep &&
           (*next)->is_of_family_of(*some.front()))
      some.push_back(*next++);
    job.steps.emplace_back([&registry, take, some = std::move(some)](const Hold& hold) {
      const auto living =
          std::ranges::find_if(some, [](const auto& each) { return !each->finished_ns(); });
      for (const auto& process : some) {
        registry.when_current(living == some.end() ? *process : **living,
                              [take, process, hold](uint64_t now) { take(*process, now); });
      }
    });
  }
}

void add_whole_lives(Registry& registry, const Processes& processes, const ReportOptions& options,
                     ReportJob& job, const std::vector<profile::Caveat>& caveats) {
  const Process* first = processes.empty() ? nullptr : processes.front().get();
  add_report_steps(registry, processes, job, [=, &job](Process& process, uint64_t now) {
    job.taken.push_back(snapshot_of(process, options, now));
    if (&process == first) job.taken.back().last_caveats = caveats;
    job.start_ns = std::min(job.start_ns, process.start_ns());
    job.end_ns = std::max(job.end_ns, process.finished_ns().value_or(now));
  });
}

Result<> start_report(Registry& registry, const Caller& caller, const v1::GetReportRequest& request,
                      ReportJob& job) {
  const Processes found = registry.find(caller, request.pid());
  if (request.pid() && found.empty()) return not_counted(request.pid());
  add_whole_lives(registry, found,
                  {.brief = request.brief(),
                   .with_code = request.code_detail() != v1::CODE_DETAIL_NONE,
                   .rows = profile::row_choice_of(request.rows())},
                  job);
  return {};
}

}  // namespace opstat::daemon
