#include "daemon/processes/registry.h"

#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>
#include <bit>

#include "daemon/loop/log.h"
#include "os/clock.h"
#include "os/procfs.h"
#include "os/text.h"

namespace opstat::daemon {
namespace {

// For each user.
constexpr size_t kMostEnded = 256;
constexpr size_t kMostEndedRows = 100'000;  // of about 400 bytes
constexpr uint64_t kEndedKeptNs = os::kSecond * 60 * 15;

}  // namespace

// Locked memory is scarce, so each family takes a fraction of what the earlier ones have left.
Family::RingBytes Registry::kernel_ring_bytes(const Family::Root& root) const {
  constexpr Resource kLocked = Resource::kLockedMemory;
  const size_t cpus = os::online_cpus().size();
  size_t left = profile::minus_or_zero(root.account->most(kLocked), root.account->used(kLocked));
  if (!services_.may_lock_memory) {
    rlimit limit{};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    const auto free_kb =
        os::parse_number(os::read_file("/proc/sys/kernel/perf_event_mlock_kb").value_or(""));
    const size_t all =
        std::min<size_t>(limit.rlim_cur, SIZE_MAX / 2) + cpus * free_kb.value_or(0) * 1024;
    left = std::min(left, profile::minus_or_zero(all, services_.accounts.used(kLocked)));
  }
  const bool few = root.account->used(Resource::kProcesses) <= 16;
  const bool is_favoured = root.launched || services_.is_private;
  const size_t most = is_favoured ? size_t{4} << 20 : size_t{few ? 512U : 128U} << 10;
  const auto share = [&](size_t rings) {
    return std::bit_floor(std::clamp(left / rings / (is_favoured ? 2 : 8), os::page_size(), most));
  };
  return {share(cpus), share(16)};
}

Result<std::shared_ptr<Family>> Registry::add_family(Family::Root root,
                                                     const CountingOptions& options) {
  auto lease = root.account->take(Resource::kProcesses);
  if (!lease) return fail(lease.error());
  const auto join = [this](const std::shared_ptr<Process>& process) {
    processes_.push_back(process);
    listener_(process);
  };
  auto family = std::make_shared<Family>(services_, options, viewer_options_for(root), root,
                                         std::move(*lease), kernel_ring_bytes(root), join);
  families_.push_front(family);
  log::info(fmt::format("counting process {} ({}) of user {}", root.pid,
                        os::printable(family->members().front()->name()), root.owner.uid));
  return family;
}

Result<std::shared_ptr<Process>> Registry::find_in_families(uint32_t pid, const Identity& peer,
                                                            const Identity& owner,
                                                            const Account& account) {
  std::vector<std::shared_ptr<Family>> open;
  for (const auto& family : families_) {
    const Family::Root& root = family->root();
    if ((root.account != &account && !(root.launched && root.account->uid() == 0)) ||
        !root.owner.owns(peer) || !(root.launched || root.pid == pid) || family->is_closing()) {
      continue;
    }
    open.push_back(family);
    family->collect_records();
  }
  // Up the chain of parents, for when there are no records of forks, or some were lost.
  for (uint32_t at = pid; at > 1 && !open.empty();
       at = os::task_stat(at, at).value_or(os::TaskStat{}).parent) {
    for (const auto& family : open) {
      auto found = family->find_living(at);
      if (found && at == pid) return family->adopt(pid);
      if (found && family->root().owner.owns(owner)) return family->adopt(pid);
    }
  }
  return nullptr;
}

Result<std::shared_ptr<Process>> Registry::admit(uint32_t pid, const Identity& peer,
                                                 Account& account) {
  const auto owner = Identity::of_process(pid, services_.open_file);
  if (!owner) return fail(owner.error());
  if (auto known = find_in_families(pid, peer, *owner, account); !known || *known) return known;

  // Before and after opening, in case it has run a set-uid program, or the id has passed on.
  const auto is_peers = [&] { return peer.uid == 0 || os::user_of(pid) == peer.uid; };
  const auto foreign = fail("it is no longer the user's who connected");
  if (!is_peers()) return foreign;
  const auto family = add_family({pid, *owner, &account}, defaults_);
  if (!family) return fail(family.error());
  if (is_peers() && (owner->uid == 0 || os::who_may_inspect(pid) == owner->uid))
    return (*family)->members().front();
  forget(**family);
  return foreign;
}

void Registry::forget(Family& family) {
  family.close();
  const std::shared_ptr<Process> process = family.members().front();
  if (processes_.remove(process)) family.when_current([this, process] { on_forget_(process); });
}

void Registry::set_defaults(CountingOptions defaults) {
  if (defaults == defaults_) return;
  defaults_ = std::move(defaults);
  for (const auto& family : families_) {
    const bool is_kept = family->root().launched || family->is_closing() ||
                         family->members().front()->profile().is_watched();
    if (!is_kept) forget(*family);
  }
}

std::vector<ViewerOptions> Registry::viewer_options_for(const Family::Root& root) const {
  std::vector<ViewerOptions> all_wanted;
  if (root.launched || (defaults_.mode == Mode::kOff && !root.visited)) return all_wanted;
  for (const auto& [viewer, each] : viewers_) {
    if (!each.covers(root)) continue;
    ViewerOptions& wanted = all_wanted.emplace_back(each.wanted);
    wanted.for_hot_code |= root.visited && each.pid != 0;
    wanted.keeps_counters =
        each.caller.identity.uid != root.owner.uid &&
        std::any_of(wanted.events.begin(), wanted.events.end(),
                    [](const auto& event) { return event.code.counts_kernel(); });
  }
  return all_wanted;
}

bool Registry::has_old_options(const Family& family) const {
  return family.would_change(viewer_options_for(family.root()));
}

Result<> Registry::apply_viewer_options(Family& family) const {
  auto set = family.set_viewer_options(viewer_options_for(family.root()));
  if (set || set.error().code == ESRCH) return {};
  log::warn(
      fmt::format("process {} keeps its options: {}", family.root().pid, set.error().message));
  return set;
}

Result<> Registry::visit(const Caller& caller, uint32_t pid) {
  const auto owner = Identity::of_process(pid, services_.open_file);
  if (!owner || !caller.controls(*owner) || !os::is_process(pid)) return {};
  for (const auto& process : find(caller, pid)) {
    const auto family = family_of(*process);
    if (!family || !family->find_living(pid)) continue;
    if (family->root().launched || !process->plan().is_off()) return {};
    forget(*family);
  }
  CountingOptions options = defaults_;
  options.mode = fuller(options.mode, Mode::kSampled);
  Identity runs_as = *owner;
  runs_as.uid = os::user_of(pid).value_or(owner->uid);
  Account& account = services_.accounts.of(runs_as.payer());
  const auto family =
      add_family({.pid = pid, .owner = *owner, .account = &account, .visited = true}, options);
  if (!family) return fail(family.error());
  if (os::who_may_inspect(pid) != owner->uid)
    forget(**family);  // again, now that its events are open
  return {};
}

Result<> Registry::add_viewer(profile::ViewerId viewer, const Caller& caller, uint32_t pid,
                              ViewerOptions wanted) {
  viewers_[viewer] = {caller, pid, std::move(wanted)};
  Result<> applied = pid ? visit(caller, pid) : Result<>();
  if (!applied) remove_viewer(viewer);
  return applied;
}

void Registry::remove_viewer(profile::ViewerId viewer) {
  const auto removed = viewers_.extract(viewer);
  if (!removed) return;
  for (const auto& family : families_) {
    const Family::Root& root = family->root();
    const auto process =
        root.visited && !family->is_closing() ? family->find_living(root.pid) : nullptr;
    const auto wants = [&](const auto& each) {
      return each.second.pid && each.second.covers(root);
    };
    if (!process || std::any_of(viewers_.begin(), viewers_.end(), wants)) continue;
    if (!process->is_linked() || defaults_.mode == Mode::kOff) forget(*family);
  }
  for (const auto& family : families_) {
    if (!removed.mapped().covers(family->root()) || !has_old_options(*family)) continue;
    family->when_current(
        [this, &changed = *family] { static_cast<void>(apply_viewer_options(changed)); });
  }
}

// The user who has had the least time comes first, and of a user's families the one that has waited
// longest. A step that is left out is taken in the loop's next round, after those who ask for
// little.
int Registry::run_due() {
  uint64_t now = os::now_ns();
  std::vector<std::tuple<double, bool, uint64_t, Family*>> ready;
  for (const auto& family : families_) {
    if (family->due_ns(now) > now) continue;
    ready.emplace_back(family->root().account->share_of_time(now), !family->is_awaited(),
                       family->last_step_ns(), family.get());
  }
  std::ranges::sort(ready);
  const os::Deadline deadline{now + Scheduler::kStepNs};
  for (const auto& each : ready) {
    std::get<Family*>(each)->take_step();
    if (deadline.has_passed()) break;
  }

  now = os::now_ns();
  if (families_.remove_if([](const auto& family) { return family->closed(); }) ||
      now >= next_tidying_ns_) {
    forget_ended(now);
    next_tidying_ns_ = now + 10 * os::kMillisecond;
  }
  if (families_.empty() && processes_.empty()) return -1;
  if (deadline.has_passed()) return 0;
  uint64_t due = now + 60 * os::kSecond;
  for (const auto& family : families_) due = std::min(due, family->due_ns(now));
  return due <= now ? 0 : static_cast<int>((due - now + os::kMillisecond - 1) / os::kMillisecond);
}

Processes Registry::find(const Caller& caller, uint32_t pid) {
  for (const auto& family : families_) {  // for the children that only records tell of
    if (family->root().launched && caller.sees(family->root().owner)) family->collect_records();
  }
  Processes found;
  std::copy_if(processes_.begin(), processes_.end(), std::back_inserter(found),
               [&](const auto& process) {
                 return (pid == 0 || pid == process->pid()) && caller.sees(process->owner());
               });
  return found;
}

std::shared_ptr<Family> Registry::family_of(const Process& process) const {
  const auto found = std::find_if(families_.begin(), families_.end(),
                                  [&](const auto& family) { return family->has_living(process); });
  return found == families_.end() ? nullptr : *found;
}

void Registry::when_current(const Process& process, std::function<void(uint64_t now)> task) const {
  const auto family = family_of(process);
  if (!family) return task(os::now_ns());
  family->when_current([task = std::move(task), &its = *family] { task(its.current_ns()); });
}

void Registry::forget_ended(uint64_t now) {
  struct Kept {
    size_t processes = 0;
    size_t rows = 0;
  };
  std::map<uid_t, Kept> of_users;
  bool freed = false;
  for (auto at = processes_.end(); at != processes_.begin();) {
    Process& process = **--at;
    if (!process.finished_ns()) continue;
    Kept& kept = of_users[process.account().uid()];
    // A launched command's children without markers are in its own report, and would flood ours.
    const bool of_interest = process.has_markers() || process.is_root();
    const Account& account = process.account();
    const auto lacks = [&](Resource resource) {
      return account.used(resource) > account.most(resource) / 2;
    };
    // Rows are given back only a moment later, so for those the latest few are spared.
    const bool crowded =
        (kept.rows > (lacks(Resource::kRows) ? kMostEndedRows / 8 : kMostEndedRows) ||
         lacks(Resource::kOpNames)) &&
        !process.profile().is_watched();
    if (!of_interest || ++kept.processes > kMostEnded || crowded ||
        *process.finished_ns() + kEndedKeptNs < now) {
      freed = freed || of_interest;
      const TimeSlice slice(services_.scheduler, process.account());
      on_forget_(*at);
      at = processes_.erase(at);
    } else {
      kept.rows += process.profile().rows();
    }
  }
  if (freed) services_.background.post([] { malloc_trim(0); });
}

}  // namespace opstat::daemon
