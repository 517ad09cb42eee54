#include "os/cpu_quota.h"

#include <fmt/core.h>

#include <algorithm>

#include "os/procfs.h"
#include "os/text.h"

namespace opstat::os {
namespace {

bool lists_cpu(std::string_view controllers) {
  const std::vector<std::string_view> names = split(controllers, ',');
  return std::find(names.begin(), names.end(), "cpu") != names.end();
}

struct CpuGroup {
  std::string path;
  bool version_1 = false;
};

// A controller that version 1 has is not in version 2.
CpuGroup cpu_group_of(uint32_t pid) {
  const std::string groups = read_file(fmt::format("/proc/{}/cgroup", pid)).value_or("");
  CpuGroup group;
  for (const std::string_view line : split(groups, '\n')) {
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() < 3) continue;
    const std::string path(line.substr(fields[0].size() + fields[1].size() + 2));
    if (lists_cpu(fields[1])) return {path, true};
    if (fields[1].empty()) group.path = path;
  }
  return group;
}

// The group's folder, and those above it as far as they are mounted.
std::vector<std::string> folders_of(const CpuGroup& group) {
  const std::string mounts = read_file("/proc/self/mountinfo").value_or("");
  for (const std::string_view line : split(mounts, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    if (group.version_1 ? type != "cgroup" || !lists_cpu(fields.back()) : type != "cgroup2")
      continue;
    const std::string root(fields[3] == "/" ? "" : fields[3]);
    if (!(group.path + "/").starts_with(root + "/")) continue;
    std::vector<std::string> folders{std::string(fields[4])};
    for (const std::string_view name :
         split(std::string_view(group.path).substr(root.size()), '/')) {
      if (name == "..") return {};  // outside our cgroup namespace
      if (!name.empty()) folders.push_back(fmt::format("{}/{}", folders.back(), name));
    }
    return folders;
  }
  return {};
}

// No limit is "max" in version 2, and -1 in version 1.
std::optional<double> cpus_allowed(const std::string& folder, bool version_1) {
  const auto text = [&](const char* name) { return read_file(folder + name).value_or(""); };
  const std::string limit =
      version_1 ? text("/cpu.cfs_quota_us") + " " + text("/cpu.cfs_period_us") : text("/cpu.max");
  const std::vector<std::string_view> words = split(limit, ' ');
  if (words.size() != 2) return std::nullopt;
  const auto quota = parse_number(words[0]);
  const uint64_t period = parse_number(words[1]).value_or(0);
  if (!quota || period == 0) return std::nullopt;
  return static_cast<double>(*quota) / static_cast<double>(period);
}

}  // namespace

std::optional<CpuQuota> find_cpu_quota(uint32_t pid) {
  const CpuGroup group = cpu_group_of(pid);
  if (group.path.empty()) return std::nullopt;
  std::optional<CpuQuota> tightest;
  for (const std::string& folder : folders_of(group)) {
    const auto cpus = cpus_allowed(folder, group.version_1);
    if (cpus && (!tightest || *cpus <= tightest->cpus)) tightest = {*cpus, folder};
  }
  return tightest;
}

std::optional<Throttling> read_throttling(const CpuQuota& quota) {
  const auto stat = read_file(quota.folder + "/cpu.stat");
  if (!stat) return std::nullopt;
  Throttling throttling;
  for (const std::string_view line : split(*stat, '\n')) {
    const std::string_view key = line.substr(0, line.find(' '));
    const uint64_t number = parse_number(trim(line.substr(key.size()))).value_or(0);
    if (key == "nr_periods") throttling.periods = number;
    if (key == "nr_throttled") throttling.throttled_periods = number;
    if (key == "throttled_time") throttling.throttled_ns = number;
    if (key == "throttled_usec") throttling.throttled_ns = 1000 * number;
  }
  return throttling;
}

}  // namespace opstat::os
