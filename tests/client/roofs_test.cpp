#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>

#include "client/roofs/levels.h"
#include "client/roofs/topology.h"
#include "tests/catch.h"

namespace opstat::client::roofs {
namespace {

constexpr size_t kKb = 1024;
constexpr size_t kMb = 1024 * kKb;

// A machine whose caches really hold so much, with up to 4% of noise.
Sweep sweep_of(const std::map<size_t, double>& speeds, unsigned seed) {
  std::mt19937 random(seed);
  Sweep sweep;
  for (const size_t bytes : sizes_to_sweep(256 * kMb))
    sweep[bytes] =
        speeds.lower_bound(bytes)->second * std::uniform_real_distribution(0.96, 1.0)(random);
  return sweep;
}

// With two threads on each core, numbered next to each other, and an L3 for each 8 cores.
std::vector<Cpu> server_with(int count) {
  const std::string folder =
      std::filesystem::temp_directory_path() / ("opstat-cpus-" + std::to_string(getpid()));
  std::vector<int> numbers(static_cast<size_t>(count));
  std::iota(numbers.begin(), numbers.end(), 0);
  for (const int cpu : numbers) {
    const auto write = [&](const std::string& name, const std::string& text) {
      const auto path = std::filesystem::path(folder) / ("cpu" + std::to_string(cpu)) / name;
      std::filesystem::create_directories(path.parent_path());
      std::ofstream(path) << text << '\n';
    };
    const auto group_of = [&](int size) {
      return std::to_string(cpu / size * size) + "-" + std::to_string(cpu / size * size + size - 1);
    };
    write("topology/thread_siblings_list", group_of(2));
    write("cache/index0/size", "48K");
    write("cache/index0/shared_cpu_list", group_of(2));
    write("cache/index1/size", "32K");
    write("cache/index1/type", "Instruction");
    write("cache/index2/size", "32768K");
    write("cache/index2/shared_cpu_list", group_of(16));
  }
  std::vector<Cpu> cpus = read_cpus(numbers, folder);
  std::filesystem::remove_all(folder);
  return cpus;
}

}  // namespace

TEST_CASE("A sweep finds what the caches really hold, whatever Linux lists") {
  const std::vector listed{48 * kKb, kMb, 48 * kMb};
  for (unsigned seed = 0; seed < 50; ++seed) {
    const Sweep whole =
        sweep_of({{48 * kKb, 175}, {kMb, 100}, {48 * kMb, 25}, {SIZE_MAX, 10}}, seed);
    REQUIRE(capacities_in(whole, listed) == listed);
    const Sweep shared =
        sweep_of({{48 * kKb, 175}, {kMb, 100}, {6 * kMb, 25}, {SIZE_MAX, 10}}, seed);
    REQUIRE(capacities_in(shared, listed) == std::vector{48 * kKb, kMb, 6 * kMb});
    const Sweep none = sweep_of({{48 * kKb, 175}, {kMb, 100}, {SIZE_MAX, 10}}, seed);
    REQUIRE(capacities_in(none, listed) == std::vector<size_t>{48 * kKb, kMb, 0});
  }
}

TEST_CASE("A level is measured well inside it, and only if the level before is much smaller") {
  CHECK(working_set(32 * kKb, 0) == 16 * kKb);
  CHECK(working_set(32 * kMb, 512 * kKb) == 4 * kMb);
  CHECK(working_set(2 * kMb, 2 * kMb) == 0);
}

TEST_CASE("Teams take one thread of each core first, within the quota") {
  const std::vector<Cpu> cpus = server_with(128);
  CHECK((cpus[1].number == 2 && cpus[63].number == 126 && cpus[64].number == 1));
  CHECK(team_sizes(cpus, std::nullopt) == std::vector<size_t>{1, 4, 16, 64, 128});
  CHECK(team_sizes(cpus, 6.5) == std::vector<size_t>{1, 2, 4, 6});
  CHECK(team_sizes(cpus, 0.5) == std::vector<size_t>{1});
  const std::span all(cpus);
  CHECK(share_of_cache(all.first(64), 0) == 48 * kKb);
  CHECK(share_of_cache(all, 0) == 24 * kKb);
  CHECK(share_of_cache(all.first(4), 1) == 8 * kMb);
  CHECK(share_of_cache(all.first(64), 1) == 4 * kMb);
}

}  // namespace opstat::client::roofs
