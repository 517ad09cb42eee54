#include "os/cpus.h"

#include <fmt/core.h>
#include <sched.h>

#include <array>

#include "os/procfs.h"
#include "os/text.h"

namespace opstat::os {
namespace {

constexpr size_t kMostCpus = 8192;
using CpuMask = std::array<cpu_set_t, kMostCpus / CPU_SETSIZE>;

}  // namespace

std::vector<int> allowed_cpus() {
  CpuMask mask{};
  sched_getaffinity(0, sizeof mask, mask.data());
  std::vector<int> cpus;
  for (size_t cpu = 0; cpu < kMostCpus; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(static_cast<int>(cpu));
  }
  return cpus;
}

bool stay_on(std::span<const int> cpus) {
  CpuMask mask{};
  for (const int cpu : cpus) CPU_SET_S(static_cast<size_t>(cpu), sizeof mask, mask.data());
  return sched_setaffinity(0, sizeof mask, mask.data()) == 0;
}

std::vector<CpuCache> caches_of_cpu(const std::string& folder) {
  std::vector<CpuCache> caches;
  for (int index = 0; index < 8; ++index) {
    const auto text_of = [&](const char* name) {
      return read_file(fmt::format("{}/cache/index{}/{}", folder, index, name)).value_or("");
    };
    const std::string size = text_of("size");
    const uint64_t bytes = 1024 * parse_number(size.substr(0, size.find('K'))).value_or(0);
    if (bytes == 0) continue;
    caches.push_back({.is_first_level = text_of("level") == "1",
                      .is_for_instructions = text_of("type") == "Instruction",
                      .bytes = bytes,
                      .ways = parse_number(text_of("ways_of_associativity")).value_or(0),
                      .cpus = parse_ranges(text_of("shared_cpu_list"))});
  }
  return caches;
}

}  // namespace opstat::os
