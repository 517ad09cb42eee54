#include "client/model/process_choice.h"

#include <algorithm>

#include "client/model/view.h"

namespace opstat::client {
namespace {

// A master that has loaded or warmed up the model has calls, but less than its workers.
enum class Activity : uint8_t { kNone, kCalls, kSteadyInferences };

Activity activity_of(const v1::Process& process) {
  if (find_summary(process, v1::STAGE_STEADY)) return Activity::kSteadyInferences;
  return process.calls() > 0 ? Activity::kCalls : Activity::kNone;
}

Activity activity_of(const v1::Report& report, uint32_t pid) {
  const auto found = std::ranges::find(report.processes(), pid, &v1::Process::pid);
  return found == report.processes().end() ? Activity::kNone : activity_of(*found);
}

}  // namespace

bool ProcessChoice::may_be_master(const v1::Report& report, uint32_t pid) {
  return activity_of(report, pid) != Activity::kSteadyInferences;
}

void ProcessChoice::find_workers(const v1::Report& report) {
  for (const v1::Process& process : report.processes()) {
    const uint32_t parent = process.parent_pid();
    if (!pids_.contains(parent) || !process.has_markers()) continue;
    const auto listed = std::ranges::find(report.processes(), parent, &v1::Process::pid);
    if (is_for_scripts_ && listed != report.processes().end() && !listed->has_markers()) continue;
    const Activity of_parent = activity_of(report, parent);
    if (of_parent == Activity::kNone ||
        (of_parent == Activity::kCalls && activity_of(process) == Activity::kSteadyInferences))
      masters_.insert(parent);
  }
  for (const v1::Process& process : report.processes()) {
    if (is_master(process.parent_pid()) && process.has_markers()) pids_.insert(process.pid());
  }
}

void ProcessChoice::drop_others(v1::Report& report) const {
  auto& all = *report.mutable_processes();
  const auto is_other = [&](const v1::Process& process) {
    return !pids_.empty() && !pids_.contains(process.pid()) &&
           !(is_master(process.parent_pid()) && process.has_markers());
  };
  all.erase(std::remove_if(all.begin(), all.end(), is_other), all.end());
}

}  // namespace opstat::client
