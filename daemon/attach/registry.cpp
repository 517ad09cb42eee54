#include "daemon/attach/registry.h"

#include <sys/resource.h>

#include <algorithm>
#include <bit>

#include "daemon/log.h"
#include "os/clock.h"
#include "os/procfs.h"
#include "os/text.h"

namespace opstat::daemon {
namespace {

constexpr long kMostFamiliesOfUser = 1024;
constexpr size_t kMostEnded = 256;
constexpr uint64_t kEndedKeptNs = os::kSecond * 60 * 15;
constexpr int kLongestSleepMs = 250;

}  // namespace

// Locked memory is scarce, so each family takes a fraction of what the earlier ones have left.
size_t Registry::kernel_ring_bytes(bool launched) const {
  const size_t cpus = os::online_cpus().size();
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  const auto free_kb =
      os::parse_number(os::read_file("/proc/sys/kernel/perf_event_mlock_kb").value_or(""));
  size_t budget = size_t{512} << 20;
  if (geteuid() != 0) {
    budget = std::min<size_t>(budget, limit.rlim_cur) + cpus * free_kb.value_or(0) * 1024;
  }
  for (const auto& family : families_)
    budget = profile::minus_or_zero(budget, family->locked_bytes());
  const size_t share = budget / cpus / (launched ? 2 : 8);
  const size_t most = launched ? size_t{4} << 20 : size_t{512} << 10;
  return std::bit_floor(std::clamp(share, os::page_size(), most));
}

Result<std::shared_ptr<Family>> Registry::add_family(const Family::Root& root,
                                                     const CountingOptions& options) {
  if (std::count_if(families_.begin(), families_.end(), [&](const auto& family) {
        return family->root().owner == root.owner;
      }) >= kMostFamiliesOfUser) {
    return fail("opstatd counts at most {} programs of one user at once", kMostFamiliesOfUser);
  }
  const auto join = [this](const std::shared_ptr<Process>& process) {
    processes_.push_back(process);
    if (listener_) listener_(process);
  };
  auto family =
      std::make_shared<Family>(services_, options, root, kernel_ring_bytes(root.launched), join);
  families_.push_front(family);
  log::info(fmt::format("counting process {} ({}) of user {}", root.pid,
                        os::printable(family->members().front()->name()), root.owner));
  return family;
}

std::shared_ptr<Process> Registry::find_in_families(const os::Peer& peer) {
  const auto may_join = [&](const Family& family) {
    return family.root().owner == peer.uid || (family.root().owner == 0 && family.root().launched);
  };
  // Up the chain of parents, for when there are no records of forks, or some were lost.
  for (uint32_t pid = peer.pid; pid > 1;
       pid = os::task_stat(pid, pid).value_or(os::TaskStat{}).parent) {
    for (const auto& family : families_) {
      auto found = may_join(*family) ? family->find_living(pid) : nullptr;
      if (found && pid == peer.pid) return found;
      if (found && family->root().launched) return family->adopt(peer.pid);
    }
  }
  return nullptr;
}

Result<std::shared_ptr<Process>> Registry::admit(const os::Peer& peer) {
  collect(os::now_ns());
  if (auto known = find_in_families(peer)) return known;

  if (!os::has_thread(peer.pid, peer.pid)) return fail("it has ended");
  const auto family = add_family({peer.pid, peer.uid, false}, defaults_);
  if (!family) return fail(family.error());
  // After opening, in case the id has passed to another's process since it connected.
  const std::shared_ptr<Process> process = (*family)->members().front();
  if (peer.uid == 0 || os::user_of(peer.pid) == peer.uid) return process;
  (*family)->close();
  processes_.remove(process);
  return fail("it is no longer the user's who connected");
}

void Registry::collect(uint64_t now) {
  services_.clock.recalibrate(now);
  for (const auto& family : families_) {
    fullest_ = std::max(fullest_, family->collect(now));
    family->for_each_living([&](Process& process) { process.profile().advance(now); });
    if (family->members().front()->finished_ns()) family->close();
  }
  families_.remove_if([](const auto& family) { return family->closed(); });
}

int Registry::pump() {
  const uint64_t now = os::now_ns();
  collect(now);
  // Often enough that rings stay nearly empty, and no more: the daemon shares the program's CPUs.
  const double fullest = std::exchange(fullest_, 0);
  if (fullest > 1.0 / 8) {
    interval_ms_ = 1;
  } else if (fullest < 1.0 / 32) {
    interval_ms_ = std::min(interval_ms_ * 2, kLongestSleepMs);
  }
  for (const auto& family : families_) {
    family->for_each_living([&](Process& process) { process.set_parked(interval_ms_ > 1); });
  }
  forget_ended(now);
  if (!families_.empty()) return interval_ms_;
  return processes_.empty() ? -1 : 60'000;
}

uint64_t Registry::catch_up() {
  for (const auto& family : families_) {
    family->for_each_living(&Process::check_if_gone);
    family->for_each_living(&Process::read_counters);
  }
  const uint64_t now = os::now_ns();
  collect(now);
  for (const auto& family : families_) {
    family->for_each_living([&](Process& process) { process.profile().catch_up(now); });
  }
  return now;
}

void Registry::forget_ended(uint64_t now) {
  size_t kept = 0;
  for (auto at = processes_.end(); at != processes_.begin();) {
    const Process& process = **--at;
    if (!process.finished_ns()) continue;
    // A launched command's children without markers are in its own report, and would flood ours.
    const bool of_interest = process.has_markers() || process.is_root();
    if (!of_interest || ++kept > kMostEnded || *process.finished_ns() + kEndedKeptNs < now) {
      at = processes_.erase(at);
    }
  }
}

}  // namespace opstat::daemon
