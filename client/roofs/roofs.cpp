#include "client/roofs/roofs.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "client/roofs/kernels.h"
#include "client/roofs/levels.h"
#include "client/roofs/team.h"
#include "os/cpu_quota.h"
#include "os/cpus.h"

namespace opstat::client::roofs {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

struct Speed {
  double best = 0;
  double median = 0;
  bool was_disturbed = false;  // even the best trial
};

uint64_t multiply_by(float factor) {
  constexpr uint64_t kProducts = 4096;
  const volatile float first = factor;
  const volatile float second = 0.75F;
  [[maybe_unused]] volatile float product = 0;
#pragma GCC unroll 8
  for (uint64_t count = 0; count < kProducts; ++count) product = first * second;
  return kProducts;
}

// Memory of which each thread of a team has a part. Each touches its own first, and so gets it from
// its own NUMA node.
class TeamMemory {
 public:
  TeamMemory(Team& team, size_t bytes_each)
      : bytes_each_(bytes_each),
        all_bytes_(team.size() * bytes_each + kHugePage),
        mapped_(
            mmap(nullptr, all_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
        cursors_(team.size()) {
    if (!is_mapped()) return;
    madvise(mapped_, all_bytes_, MADV_HUGEPAGE);
    team.run([&](size_t thread) { std::memset(part_of(thread), 1, bytes_each); });
  }
  ~TeamMemory() {
    if (is_mapped()) munmap(mapped_, all_bytes_);
  }
  TeamMemory(const TeamMemory&) = delete;
  TeamMemory& operator=(const TeamMemory&) = delete;

  bool is_mapped() const { return mapped_ != MAP_FAILED; }
  size_t bytes_each() const { return bytes_each_; }

  // Each thread goes round and round the first `bytes` of its part.
  Team::Trial time(Team& team, ReadKernel kernel, size_t bytes) {
    constexpr size_t kStepBytes = size_t{1} << 20;
    const auto step = [&](size_t thread) {
      size_t& at = cursors_[thread].at;
      size_t done = 0;
      while (done < kStepBytes) {
        if (at >= bytes) at = 0;
        const size_t length = std::min(bytes - at, kStepBytes);
        kernel(part_of(thread) + at, length);
        at += length;
        done += length;
      }
      return done;
    };
    // The best of many short trials from DRAM would be the one that found most in a cache.
    return bytes == bytes_each_ ? team.time(step, kStepBytes, 8 * Team::kTrialNs)
                                : team.time(step, 2 * bytes);
  }

 private:
  struct alignas(128) Cursor {
    size_t at = 0;
  };

  std::byte* part_of(size_t thread) const {
    const size_t before = -reinterpret_cast<uintptr_t>(mapped_) % kHugePage;
    return static_cast<std::byte*>(mapped_) + before + thread * bytes_each_;
  }

  size_t bytes_each_;
  size_t all_bytes_;
  void* mapped_;
  std::vector<Cursor> cursors_;
};

// For each thread. Caches keep a part of a set that is too large for them, so it is far larger.
size_t dram_bytes(std::span<const Cpu> team) {
  size_t cached = 0;
  for (const Cpu::Cache& cache : team[0].caches) cached += cache.bytes;
  const size_t wanted = std::clamp(16 * cached, size_t{256} << 20, size_t{1} << 30);
  const size_t most = std::min(size_t{8} << 30, free_memory() / 3) / team.size();
  return std::max(std::min(wanted, most) / kHugePage, size_t{1}) * kHugePage;
}

class Measurement {
 public:
  explicit Measurement(int rounds) : rounds_(rounds) {}

  // The team of one thread must be the first.
  Result<> add_team(std::span<const Cpu> cpus) {
    Team team(cpus);
    if (team.size() < cpus.size())
      return fail("cannot start {} threads; see `ulimit -u` and the cgroup's pids.max",
                  cpus.size());
    add_peaks(team);
    TeamMemory memory(team, dram_bytes(cpus));
    if (!memory.is_mapped())
      return fail("there is no room for the {} MB that are to be read",
                  cpus.size() * dram_bytes(cpus) >> 20);
    if (cpus.size() == 1) {
      add_denormal_slowdown(team);
      find_capacities(cpus[0], team, memory);
    }
    if (memory.bytes_each() < 8 * share_of_cache(cpus, listed_.size() - 1)) {
      roofs_.add_notes(
          fmt::format("For the team of {}, too little memory was read to rule the caches out, so "
                      "the limit of DRAM "
                      "may be too high.",
                      cpus.size()));
    }
    add_bandwidths(cpus, team, memory);
    return {};
  }

  v1::Roofs finish() {
    const auto unsteady = std::ranges::count_if(roofs_.compute(), [](const auto& roof) {
      return roof.gops().median() < 0.8 * roof.gops().best();
    });
    if (4 * unsteady > roofs_.compute_size()) roofs_.set_noisy(true);
    if (roofs_.noisy()) {
      roofs_.add_notes(
          "The machine was too noisy, so these limits may be too low. Measure again when nothing "
          "else runs.");
    }
    return std::move(roofs_);
  }

 private:
  using Try = std::function<Team::Trial()>;

  // They take turns, so that a slow moment does not hit all the trials of one.
  static std::vector<Speed> speeds_of(const std::vector<Try>& all, int rounds) {
    std::vector<std::vector<Team::Trial>> trials(all.size());
    for (int round = 0; round < rounds; ++round) {
      for (size_t index = 0; index < all.size(); ++index) trials[index].push_back(all[index]());
    }
    std::vector<Speed> speeds;
    for (std::vector<Team::Trial>& each : trials) {
      std::ranges::sort(each, {}, &Team::Trial::rate);
      speeds.push_back(
          {each.back().rate, each[(each.size() - 1) / 2].rate, each.back().was_disturbed});
    }
    return speeds;
  }

  void describe(const Speed& speed, v1::Roofs::Speed& out) {
    out.set_best(speed.best);
    out.set_median(speed.median);
    if (speed.was_disturbed) roofs_.set_noisy(true);
  }

  void add_denormal_slowdown(Team& team) {
    const auto with = [&](float factor) -> Try {
      return [&team, factor] { return team.time([=](size_t) { return multiply_by(factor); }, 1); };
    };
    const auto speeds = speeds_of({with(1), with(std::numeric_limits<float>::min() / 4)}, 3);
    roofs_.set_denormal_slowdown(speeds[0].best / speeds[1].best);
  }

  void add_peaks(Team& team) {
    constexpr uint64_t kRoundsInStep = 2048;
    std::vector<Try> all;
    all.reserve(peak_kernels_.size());
    for (const PeakKernel& kernel : peak_kernels_) {
      all.emplace_back([&] {
        const uint64_t ops = kRoundsInStep * kernel.ops_in_round;
        // Wide vectors take a moment to get their power and their clock.
        return team.time([&](size_t) { return kernel.run(kRoundsInStep), ops; }, 8 * ops);
      });
    }
    for (auto kernel = peak_kernels_.begin(); const Speed speed : speeds_of(all, rounds_)) {
      v1::Roofs::Compute& roof = *roofs_.add_compute();
      roof.set_isa(kernel->isa);
      roof.set_type(kernel->type);
      roof.set_threads(static_cast<uint32_t>(team.size()));
      describe(speed, *roof.mutable_gops());
      ++kernel;
    }
  }

  void find_capacities(const Cpu& cpu, Team& team, TeamMemory& memory) {
    for (const Cpu::Cache& cache : cpu.caches) listed_.push_back(cache.bytes);
    std::vector<size_t> sizes = sizes_to_sweep(memory.bytes_each());
    std::erase_if(sizes, [&](size_t bytes) {
      return bytes > listed_.back() && bytes != memory.bytes_each();
    });
    std::vector<Try> all;
    all.reserve(sizes.size());
    for (const size_t bytes : sizes)
      all.emplace_back([&, bytes] { return memory.time(team, read_kernels_[0], bytes); });
    Sweep sweep;
    for (auto bytes = sizes.begin(); const Speed speed : speeds_of(all, 3))
      sweep[*bytes++] = speed.best;
    capacities_ = capacities_in(sweep, listed_);
    for (size_t level = 0; level < listed_.size(); ++level) {
      if (capacities_[level]) continue;
      roofs_.add_notes(
          fmt::format("L{} is left out, because it was no faster than the next level.", level + 1));
    }
  }

  // Of the kernel that is best for the size.
  Speed bandwidth(Team& team, TeamMemory& memory, size_t bytes) {
    std::vector<Try> all;
    all.reserve(read_kernels_.size());
    for (const ReadKernel kernel : read_kernels_)
      all.emplace_back([&, kernel] { return memory.time(team, kernel, bytes); });
    return std::ranges::max(
        speeds_of(all, bytes == memory.bytes_each() ? 1 + rounds_ / 5 : (rounds_ + 1) / 2), {},
        &Speed::best);
  }

  void add_bandwidths(std::span<const Cpu> cpus, Team& team, TeamMemory& memory) {
    const auto add = [&](const std::string& level, size_t bytes, size_t capacity) {
      v1::Roofs::Memory& roof = *roofs_.add_memory();
      roof.set_level(level);
      roof.set_threads(static_cast<uint32_t>(cpus.size()));
      roof.set_bytes(cpus.size() * bytes);
      roof.set_capacity_bytes(cpus.size() * capacity);
      describe(bandwidth(team, memory, bytes), *roof.mutable_gbps());
    };
    size_t before = 0;
    for (size_t level = 0; level < listed_.size(); ++level) {
      if (!capacities_[level]) continue;
      const size_t capacity = share_of_cache(cpus, level) * capacities_[level] / listed_[level];
      if (const size_t bytes = std::min(working_set(capacity, before), memory.bytes_each() / 2))
        add(fmt::format("L{}", level + 1), bytes, capacity);
      before = std::max(before, capacity);
    }
    add("DRAM", memory.bytes_each(), 0);
  }

  int rounds_;
  std::vector<PeakKernel> peak_kernels_ = peak_kernels();
  std::vector<ReadKernel> read_kernels_ = read_kernels();
  // Of the first CPU's caches.
  std::vector<size_t> listed_;
  std::vector<size_t> capacities_;
  v1::Roofs roofs_;
};

struct Allowance {
  std::vector<Cpu> cpus = read_cpus(os::allowed_cpus(), "/sys/devices/system/cpu");
  std::optional<os::CpuQuota> quota = os::find_cpu_quota(static_cast<uint32_t>(getpid()));
  std::vector<size_t> teams = team_sizes(cpus, quota ? std::optional(quota->cpus) : std::nullopt);
};

}  // namespace

size_t largest_team() { return Allowance().teams.back(); }

Result<v1::Roofs> measure_roofs() {
  const auto [cpus, quota, sizes] = Allowance();
  Measurement measurement(sizes.size() > 2 ? 5 : 15);
  for (const size_t threads : sizes) {
    if (const auto added = measurement.add_team(std::span(cpus).first(threads)); !added)
      return fail(added.error());
  }
  v1::Roofs roofs = measurement.finish();
  if (quota && quota->cpus < static_cast<double>(cpus.size())) {
    roofs.add_notes(fmt::format(
        "A quota of {:g} CPUs limits the teams. The limits are for the time in which they run.",
        quota->cpus));
  }
  return roofs;
}

}  // namespace opstat::client::roofs
