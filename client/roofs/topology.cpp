#include "client/roofs/topology.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>
#include <sstream>

#include "os/cpus.h"
#include "os/procfs.h"
#include "os/text.h"

namespace opstat::client::roofs {
namespace {

int first_in(const std::string& path, int otherwise) {
  const std::vector<int> cpus = os::parse_ranges(os::read_file(path).value_or(""));
  return cpus.empty() ? otherwise : cpus.front();
}

uint64_t number_in(const std::string& path) {
  return os::parse_number(os::read_file(path).value_or("")).value_or(0);
}

// What the programs of a cgroup would miss if it were taken, such as a server's model.
uint64_t memory_held_in(const std::filesystem::path& cgroup) {
  std::istringstream lines(os::read_file(cgroup / "memory.stat").value_or(""));
  std::map<std::string, uint64_t> bytes;
  for (std::string key; lines >> key;) lines >> bytes[key];
  // Shared memory that is mapped counts as a mapped file too. The longer keys are of cgroups v1.
  return bytes["anon"] + bytes["total_rss"] +
         std::max({bytes["shmem"], bytes["file_mapped"], bytes["total_shmem"],
                   bytes["total_mapped_file"]});
}

Cpu read_cpu(int number, const std::string& folder) {
  Cpu cpu{number,
          first_in(folder + "/topology/thread_siblings_list", number),
          number_in(folder + "/cpu_capacity"),
          {}};
  for (const os::CpuCache& cache : os::caches_of_cpu(folder)) {
    if (!cache.is_for_instructions)
      cpu.caches.push_back({cache.bytes, cache.cpus.empty() ? number : cache.cpus.front()});
  }
  // Some firmware does not tell. The sweep corrects these guesses.
  if (cpu.caches.empty()) cpu.caches = {{32 << 10, number}, {1 << 20, number}, {32 << 20, 0}};
  return cpu;
}

}  // namespace

std::vector<Cpu> read_cpus(std::span<const int> numbers, const std::string& folder) {
  std::vector<Cpu> cpus;
  std::map<int, int> on_core;
  std::map<int, int> places;  // of each CPU among the allowed ones of its core
  for (const int number : numbers) {
    const Cpu& cpu = cpus.emplace_back(read_cpu(number, fmt::format("{}/cpu{}", folder, number)));
    places[number] = on_core[cpu.first_sibling]++;
  }
  std::ranges::stable_sort(cpus, {}, [&](const Cpu& cpu) {
    return std::pair(places[cpu.number], UINT64_MAX - cpu.capacity);
  });
  return cpus;
}

size_t free_memory() {
  size_t bytes = SIZE_MAX;
  std::istringstream lines(os::read_file("/proc/meminfo").value_or(""));
  for (std::string word; lines >> word;) {
    if (word == "MemAvailable:" && lines >> bytes) bytes *= 1024;
  }
  const std::filesystem::path own = os::cgroup_of(static_cast<uint32_t>(getpid()));
  for (const auto& [root, file] : {std::pair("/sys/fs/cgroup", "memory.max"),
                                   std::pair("/sys/fs/cgroup/memory", "memory.limit_in_bytes")}) {
    for (std::filesystem::path folder = root / own.relative_path();
         folder != "/sys/fs" && folder.has_relative_path(); folder = folder.parent_path()) {
      if (const uint64_t limit = number_in(folder / file))
        bytes = std::min(bytes, limit - std::min(limit, memory_held_in(folder)));
    }
  }
  return bytes;
}

std::vector<size_t> team_sizes(std::span<const Cpu> cpus, std::optional<double> quota) {
  const auto most =
      static_cast<size_t>(std::clamp(quota.value_or(1e9), 1.0, static_cast<double>(cpus.size())));
  std::set<int> cores;
  for (const Cpu& cpu : cpus.first(most)) cores.insert(cpu.first_sibling);
  std::set<size_t> sizes{1, cores.size(), most};
  for (const double power : {1.0 / 3, 2.0 / 3}) {
    const double between = std::pow(static_cast<double>(cores.size()), power);
    sizes.insert(size_t{1} << std::lround(std::log2(between)));
  }
  return {sizes.begin(), sizes.end()};
}

size_t share_of_cache(std::span<const Cpu> team, size_t level) {
  std::map<int, size_t> users;
  for (const Cpu& cpu : team) {
    if (level < cpu.caches.size()) ++users[cpu.caches[level].first_cpu];
  }
  size_t least = SIZE_MAX;
  for (const Cpu& cpu : team) {
    if (level >= cpu.caches.size()) return 0;
    least = std::min(least, cpu.caches[level].bytes / users[cpu.caches[level].first_cpu]);
  }
  return least;
}

}  // namespace opstat::client::roofs
