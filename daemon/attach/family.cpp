#include "daemon/attach/family.h"

#include <algorithm>

#include "os/clock.h"

namespace opstat::daemon {

using collectors::Record;

Family::Family(Services services, const CountingOptions& options, const Root& root,
               size_t ring_bytes, Listener on_process)
    : services_(services), root_(root), on_process_(std::move(on_process)) {
  std::string no_records = "counting is off";
  if (!options.off) {
    const bool faults = std::any_of(options.events.begin(), options.events.end(),
                                    [](const auto& event) { return event.code.is_page_faults(); });
    const bool doorbell = root.launched || Plan::needs_groups(options);
    auto tracer = collectors::Tracer::open(services_.opener,
                                           {root.pid, root.launched, faults, doorbell, ring_bytes});
    no_records = tracer ? "" : tracer.error().message;
    if (tracer) tracer_ = std::move(*tracer);
  }
  const uint64_t now = os::now_ns();
  for (const int fd : tracer_ ? tracer_->wakers() : std::vector<int>{}) {
    watches_.push_back(services_.loop.watch(fd, EventLoop::Trigger::kOnChange, [] {}));
  }
  plan_ = std::make_shared<Plan>(Plan::make(options, services_.opener, no_records));
  const std::shared_ptr<Process> process = add(root.pid, root.name, now);
  collect_records();
  process->start(now, root.launched);
  if (!root.launched) process->find_running_threads();
}

std::shared_ptr<Process> Family::add(uint32_t pid, std::string name, uint64_t start_ns) {
  auto process = std::make_shared<Process>(
      services_, plan_,
      Process::Identity{pid, root_.owner, root_.launched, members_.empty(), std::move(name)},
      start_ns);
  members_.push_back(process);
  living_[pid] = process;
  on_process_(process);
  return process;
}

std::shared_ptr<Process> Family::find_living(uint32_t pid) const {
  const auto found = living_.find(pid);
  if (found == living_.end()) return nullptr;
  found->second->check_if_gone();
  return found->second->gone() ? nullptr : found->second;
}

std::shared_ptr<Process> Family::adopt(uint32_t pid) {
  const uint64_t now = os::now_ns();
  collect(now);  // finishes any earlier process with this id
  if (auto known = find_living(pid)) return known;
  auto process = add(pid, "", now);
  process->start(now, false);
  return process;
}

void Family::route(uint32_t cpu, const Record& record) {
  if (record.pid == 0) {
    return for_each_living([&](Process& process) { process.add_record(cpu, record); });
  }
  auto found = living_.find(record.pid);
  if (found == living_.end()) {
    const bool forked =
        record.input.kind == profile::InputKind::kThreadStart && record.input.tid == record.pid;
    if (!root_.launched || (!forked && ended_ns_.contains(record.pid))) return;
    const auto parent = living_.find(record.parent_pid);
    add(record.pid, parent == living_.end() ? "" : parent->second->name(), record.input.time);
    found = living_.find(record.pid);
  }
  found->second->add_record(cpu, record);
}

double Family::collect_records() {
  if (!tracer_) return 0;
  return tracer_->drain([this](uint32_t cpu, const Record& record) { route(cpu, record); });
}

double Family::collect(uint64_t now) {
  // Only those that were gone before this drain have all their records in it.
  std::vector<std::shared_ptr<Process>> gone;
  for (const auto& [pid, process] : living_) {
    if (process->gone()) gone.push_back(process);
  }
  double fullest = collect_records();
  for_each_living([&](Process& process) {
    if (!process.started()) process.start(now, false);
    fullest = std::max(fullest, process.collect());
  });
  for (const std::shared_ptr<Process>& process : gone) {
    process->finish(os::now_ns());
    living_.erase(process->pid());
    ended_ns_[process->pid()] = now;
  }
  if (!gone.empty()) forget_some();
  std::erase_if(ended_ns_, [&](const auto& ended) { return ended.second + os::kSecond < now; });
  return fullest;
}

void Family::for_each_living(const std::function<void(Process&)>& visit) const {
  for (const auto& [pid, process] : living_) visit(*process);
}

// A build script may start millions. Those without markers make way first, the latest first.
void Family::forget_some() {
  constexpr size_t kMostMembers = 1024;
  for (const bool marking : {false, true}) {
    for (size_t index = members_.size() - 1; index > 0 && members_.size() > kMostMembers; --index) {
      Process& process = *members_[index];
      if (!process.finished_ns() || process.has_markers() != marking) continue;
      ++forgotten_;
      forgotten_totals_ += process.profile().totals();
      members_.erase(members_.begin() + static_cast<ptrdiff_t>(index));
    }
  }
}

std::string Family::forgotten() const {
  if (!forgotten_) return "";
  std::string text = fmt::format("{} more child processes are not listed", forgotten_);
  for (const auto event : {plan_->layout.cpu_time, plan_->layout.faults}) {
    if (!event) continue;
    text += fmt::format("; their {}: {}", plan_->options.events[*event].name,
                        forgotten_totals_[*event]);
  }
  return text + ".";
}

void Family::close() {
  if (std::exchange(closed_, true)) return;
  const uint64_t now = os::now_ns();
  for_each_living([](Process& process) { process.check_if_gone(); });
  collect(now);
  collect_records();
  for_each_living([&](Process& process) { process.finish(now); });
  living_.clear();
  watches_.clear();
  tracer_.reset();
}

}  // namespace opstat::daemon
