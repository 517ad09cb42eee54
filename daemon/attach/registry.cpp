#include "daemon/attach/registry.h"

#include <malloc.h>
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
constexpr size_t kMostEndedRows = 100'000;  // of about 250 bytes
constexpr uint64_t kEndedKeptNs = os::kSecond * 60 * 15;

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
  const size_t most =
      launched ? size_t{4} << 20 : size_t{families_.size() < 16 ? 512U : 128U} << 10;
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
  auto family = std::make_shared<Family>(services_, options, wishes_for(root), root,
                                         kernel_ring_bytes(root.launched), join);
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
  forget(**family);
  return fail("it is no longer the user's who connected");
}

void Registry::forget(Family& family) {
  family.close();
  processes_.remove(family.members().front());
}

std::vector<Wish> Registry::wishes_for(const Family::Root& root) const {
  std::vector<Wish> wishes;
  if (root.launched || (defaults_.mode == Mode::kOff && !root.visited)) return wishes;
  for (const auto& [viewer, each] : wishes_) {
    if ((each.pid == 0 || each.pid == root.pid) && (each.user == 0 || each.user == root.owner)) {
      wishes.emplace_back(each.wish).for_hot_code |= root.visited && each.pid != 0;
    }
  }
  return wishes;
}

Result<> Registry::apply_wishes(uint32_t pid) {
  Result<> applied;
  collect(os::now_ns());
  for (const auto& family : families_) {
    const Family::Root& root = family->root();
    const auto set = root.launched ? Result<>() : family->set_wishes(wishes_for(root));
    if (set || set.error().code == ESRCH) continue;
    log::warn(fmt::format("process {} keeps its options: {}", root.pid, set.error().message));
    if (root.pid == pid) applied = set;
  }
  return applied;
}

Result<> Registry::visit(uid_t user, uint32_t pid) {
  const auto owner = os::who_may_inspect(pid);
  if (!owner || (user != 0 && user != *owner) || !os::is_process(pid)) return {};
  for (const auto& family : families_) {
    const auto process = family->find_living(pid);
    if (!process) continue;
    if (family->root().launched || !process->plan().is_off()) return {};
    forget(*family);
  }
  CountingOptions options = defaults_;
  options.mode = std::max(options.mode, Mode::kSampled);
  const auto family = add_family({.pid = pid, .owner = *owner, .visited = true}, options);
  if (!family) return fail(family.error());
  if (os::who_may_inspect(pid) != owner) forget(**family);  // again, now that its events are open
  return {};
}

Result<> Registry::add_wish(profile::ViewerId viewer, uid_t user, uint32_t pid, Wish wish) {
  wishes_[viewer] = {user, pid, std::move(wish)};
  Result<> added = apply_wishes(pid).and_then([&] { return pid ? visit(user, pid) : Result<>(); });
  if (!added) remove_wish(viewer);
  return added;
}

void Registry::remove_wish(profile::ViewerId viewer) {
  wishes_.erase(viewer);
  for (const auto& family : families_) {
    const auto process = family->find_living(family->root().pid);
    const bool wanted = std::any_of(wishes_.begin(), wishes_.end(), [&](const auto& each) {
      return each.second.pid == family->root().pid &&
             (each.second.user == 0 || each.second.user == family->root().owner);
    });
    if (!process || !family->root().visited || wanted) continue;
    if (!process->has_markers() || defaults_.mode == Mode::kOff) forget(*family);
  }
  static_cast<void>(apply_wishes(0));
}

void Registry::drop_closed() {
  for (const auto& family : families_) {
    if (family->members().front()->finished_ns()) family->close();
  }
  families_.remove_if([](const auto& family) { return family->closed(); });
}

void Registry::collect(uint64_t now) {
  services_.clock.recalibrate(now);
  for (const auto& family : families_) family->collect(now);
  drop_closed();
}

void Registry::collect(const Process& only_its_family) {
  for (const auto& family : families_) {
    if (family->find_living(only_its_family.pid()).get() == &only_its_family)
      family->collect(os::now_ns());
  }
}

int Registry::pump() {
  const uint64_t now = os::now_ns();
  services_.clock.recalibrate(now);
  uint64_t due = now + 60 * os::kSecond;
  for (const auto& family : families_) due = std::min(due, family->collect_if_due(now));
  drop_closed();
  forget_ended(now);
  if (families_.empty() && processes_.empty()) return -1;
  return static_cast<int>(profile::minus_or_zero(due + os::kMillisecond - 1, os::now_ns()) /
                          os::kMillisecond);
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
  size_t rows = 0;
  bool freed = false;
  for (auto at = processes_.end(); at != processes_.begin();) {
    Process& process = **--at;
    if (!process.finished_ns()) continue;
    // A launched command's children without markers are in its own report, and would flood ours.
    const bool of_interest = process.has_markers() || process.is_root();
    const bool crowded = rows > kMostEndedRows && !process.profile().is_watched();
    if (!of_interest || ++kept > kMostEnded || crowded ||
        *process.finished_ns() + kEndedKeptNs < now) {
      freed = freed || of_interest;
      at = processes_.erase(at);
    } else {
      rows += process.profile().rows();
    }
  }
  if (freed) malloc_trim(0);
}

}  // namespace opstat::daemon
