#include "client/model/explain/floors.h"

#include <algorithm>
#include <cmath>

#include "client/model/explain/multiplies.h"
#include "client/model/known_events.h"
#include "client/model/stated_work.h"
#include "client/model/view.h"

namespace opstat::client {
namespace {

// A path whose calls state their work, with all that is nested in it.
struct StatedPath {
  double calls() const { return static_cast<double>(row->calls()); }
  double wall_ns() const { return static_cast<double>(row->time_ns().total()); }
  // Activations are fresh from the op before. All other bytes were last used a round ago.
  double warm_bytes() const {
    return static_cast<double>(std::min(row->work().activation_bytes(), row->work().bytes()));
  }
  double cold_bytes() const { return static_cast<double>(row->work().bytes()) - warm_bytes(); }

  v1::Row* row = nullptr;
  bool is_outermost = true;
  double rounds = 1;  // how often it has gone through the same data
  double cpu_ns = 0;  // without waiting
  double cpu_wait_ns = 0;
  Multiplies multiplies{};
};

// The bytes that a program touches between two rounds of one op.
class Footprints {
 public:
  explicit Footprints(const std::vector<StatedPath>& paths) {
    for (const StatedPath& path : paths) {
      if (!path.is_outermost) continue;
      by_rounds_[path.rounds] += path.cold_bytes() / path.rounds;
      // Runtimes reuse their buffers for activations, so only the largest counts.
      warm_ = std::max(warm_, path.warm_bytes() / path.calls());
    }
    // An op that runs more often adds its data once, and a rarer one adds its share.
    double of_commoner = 0;
    for (const auto& [rounds, bytes] : by_rounds_) of_commoner += bytes;
    double of_rarer = 0;
    for (auto& [rounds, bytes] : by_rounds_) {
      const double own = std::exchange(bytes, of_commoner + of_rarer / rounds);
      of_commoner -= own;
      of_rarer += own * rounds;
    }
  }

  double of(const StatedPath& path) const {
    const auto found = by_rounds_.upper_bound(path.rounds);
    return warm_ + (found == by_rounds_.begin() ? found : std::prev(found))->second;
  }

 private:
  std::map<double, double> by_rounds_;
  double warm_ = 0;
};

class FloorFinder {
 public:
  FloorFinder(const v1::Process& process, const RowSet& rows, const RoofLookup& roofs, size_t team,
              size_t callers)
      : process_(process),
        rows_(rows),
        roofs_(roofs),
        cpu_time_(KnownEvents(process).cpu_time),
        team_(team),
        callers_(callers) {
    find_paths();
  }

  void add_floors() const {
    const Footprints footprints(paths_);
    std::map<uint32_t, std::pair<Floor, uint64_t>> of_ops;  // each with its calls
    for (const StatedPath& path : paths_) {
      const Floor floor = floor_of(path, footprints.of(path));
      write(floor, *path.row);
      of_ops[path.row->op()].first.add(floor);
      of_ops[path.row->op()].second += path.row->calls();
    }
    for (const auto& [op, row] : rows_.by_op) {
      if (row->has_work() && of_ops[op].second == row->calls()) write(of_ops[op].first, *row);
    }
  }

 private:
  static void write(const Floor& floor, v1::Row& row) {
    v1::Floor& out = *row.mutable_floor();
    out.set_ns(floor.ns);
    out.set_compute_ns(floor.compute_ns);
    out.set_compute_as_run_ns(floor.compute_as_run_ns);
    out.mutable_memory_ns()->Add(floor.memory_ns.begin(), floor.memory_ns.end());
  }

  void find_paths() {
    std::vector<std::pair<const OpPath*, size_t>> around;  // each with its index in paths_
    for (const auto& [ops, row] : rows_.by_path) {
      while (!around.empty() && !is_within(ops, *around.back().first)) around.pop_back();
      if (row->has_work() && row->calls() > 0) {
        paths_.push_back({row, around.empty(), rounds_of(ops, *row)});
        // A view's work of nothing does not cover the copy that it may call.
        if (covers_nested_ops(*row)) around.emplace_back(&ops, paths_.size() - 1);
      }
      const v1::Count& cpu = count_in(*row, cpu_time_);
      for (const auto& [outer, index] : around) {
        paths_[index].cpu_ns +=
            static_cast<double>(profile::minus_or_zero(cpu.self(), cpu.waiting()));
        paths_[index].cpu_wait_ns += static_cast<double>(row->cpu_wait_ns());
        for (const v1::Multiplies& kind : row->multiplies())
          paths_[index].multiplies[{kind.isa(), kind.type()}] += kind.cpu_ns();
      }
    }
    for (const StatedPath& path : paths_) {
      for (const auto& [kind, cpu_ns] : path.multiplies) of_alike_[likeness(path)][kind] += cpu_ns;
    }
  }

  // A layer has the same weights in each call, but the kernels that it calls in a row each have
  // their own.
  double rounds_of(OpPath ops, const v1::Row& row) const {
    while (!ops.empty() && op_at(process_, ops.back()).role() == v1::Op::ROLE_KERNEL)
      ops.pop_back();
    const auto layer = rows_.by_path.find(ops);
    const uint64_t rounds =
        layer == rows_.by_path.end() ? rows_.summary->iterations() : layer->second->calls();
    return static_cast<double>(rounds ? std::min(rounds, row.calls()) : row.calls());
  }

  using Likeness = std::pair<std::string_view, std::string_view>;
  Likeness likeness(const StatedPath& path) const {
    const v1::Work& work = path.row->work();
    const v1::Op& op = op_at(process_, path.row->op());
    return {op.type().empty() ? op.name() : op.type(),
            work.types().empty() ? std::string_view() : work.types(0)};
  }

  // A path with hardly a sample is taken to have the kernel of the others of its type.
  std::optional<Isa> isa_in(const StatedPath& path) const {
    constexpr uint64_t kEnoughNs = 15'000'000;
    const auto alike = of_alike_.find(likeness(path));
    const bool has_own = sampled_ns(path.multiplies) >= kEnoughNs || alike == of_alike_.end();
    const std::optional<Isa> isa = isa_of(has_own ? path.multiplies : alike->second);
    return isa && isa->is_typical() ? isa : std::nullopt;
  }

  size_t threads_of(const StatedPath& path) const {
    if (path.cpu_ns == 0) return roofs_.largest_team();  // its CPU time was not counted
    const double wall_ns = std::max(path.wall_ns(), 1.0);
    // A team that lacks CPUs is still a team.
    if (path.cpu_ns <= 1.02 * wall_ns - 0.9 * path.cpu_wait_ns) return 1;
    return std::max({size_t{1}, std::min(team_, roofs_.largest_team()),
                     static_cast<size_t>(std::ceil(path.cpu_ns / wall_ns - 0.1))});
  }

  // Where the bytes of a path's calls come from.
  struct Supply {
    double footprint;
    size_t callers;  // whose teams share the L3 and DRAM
  };

  double gbps_of(size_t level, size_t threads, size_t callers) const {
    const double alone = roofs_.gbps(level, threads);
    if (level + 1 < RoofLookup::kDram) return alone;
    const size_t all = std::min(threads * callers, std::max(threads, roofs_.largest_team()));
    return std::min(alone, roofs_.gbps(level, all) / static_cast<double>(callers));
  }

  // A cache gives all of the bytes if the footprint fits it, and none from three times its size on.
  void add_bytes(double bytes, Supply supply, size_t threads, Floor& floor) const {
    double served = 0;
    for (size_t level = 0; level < kMemoryLevels.size(); ++level) {
      const double gbps = gbps_of(level, threads, supply.callers);
      const double capacity = roofs_.capacity(level, threads);
      if (gbps == 0 || (capacity == 0 && level != RoofLookup::kDram)) continue;
      const double share =
          capacity == 0 ? 1 : std::clamp(1.5 - supply.footprint / capacity / 2, served, 1.0);
      floor.memory_ns[level] += (share - served) * bytes / gbps;
      served = share;
    }
  }

  Floor floor_of(const StatedPath& path, double footprint) const {
    const v1::Work& work = path.row->work();
    const size_t threads = threads_of(path);
    const double of_one_call = static_cast<double>(work.bytes()) / path.calls();
    footprint = std::max(footprint, of_one_call);
    Floor floor;
    // An op that is too fast for the first has had the bandwidth to itself. One that is too fast
    // for the second has run several times in a row, on the same data.
    for (const auto& [supply, most] :
         {std::pair(Supply{footprint, callers_}, kMostAtLimit),
          std::pair(Supply{footprint, 1}, kMostOverRoof), std::pair(Supply{of_one_call, 1}, 0.0)}) {
      floor = {};
      add_bytes(path.cold_bytes(), supply, threads, floor);
      add_bytes(path.warm_bytes(), {path.warm_bytes() / path.calls(), supply.callers}, threads,
                floor);
      floor.ns = std::ranges::max(floor.memory_ns);
      if (floor.ns <= most * path.wall_ns()) break;
    }

    const std::optional<Isa> isa = isa_in(path);
    double gops =
        work.types().empty() ? roofs_.best(isa ? roof_type(isa->type) : "f32", threads).gops : 0;
    for (const std::string& type : work.types())
      gops = std::max(gops, roofs_.best(type, threads).gops);
    const auto flops = static_cast<double>(work.flops());
    const double as_run = isa ? roofs_.gops(isa->name, isa->type, threads) : 0;
    floor.compute_ns = flops / gops;
    // Instructions that could not have done the work in that time have not done most of it.
    floor.compute_as_run_ns = flops <= kMostOverRoof * as_run * path.wall_ns() && as_run > 0
                                  ? flops / std::min(as_run, gops)
                                  : floor.compute_ns;
    floor.ns = std::max(floor.ns, floor.compute_ns);
    return floor;
  }

  const v1::Process& process_;
  const RowSet& rows_;
  const RoofLookup& roofs_;
  std::optional<size_t> cpu_time_;
  size_t team_;
  size_t callers_;
  std::vector<StatedPath> paths_;
  std::map<Likeness, Multiplies> of_alike_;
};

}  // namespace

size_t callers_at_once(const v1::Process& process) {
  // Whether the time of this stage is added, or taken away.
  const auto sign_of = [](v1::Stage stage) {
    return (stage == v1::STAGE_ALL) - (stage == v1::STAGE_LOAD);
  };
  double in_ops_ns = 0;
  double elapsed_ns = 0;
  for (const v1::Summary& summary : process.summaries())
    elapsed_ns += sign_of(summary.stage()) * static_cast<double>(summary.time_ns().total());
  for (const v1::Row& row : process.rows()) {
    if (row.breakdown() == v1::BREAKDOWN_OP)
      in_ops_ns += sign_of(row.stage()) * static_cast<double>(row.time_ns().self());
  }
  return static_cast<size_t>(
      std::clamp(in_ops_ns / std::max(elapsed_ns, 1.0) + 0.25, 1.0, 65'536.0));
}

void add_floors(const v1::Process& process, std::span<const RowSet> sets, const RoofLookup& roofs) {
  const size_t callers = callers_at_once(process);
  std::map<v1::Stage, Teams> teams;
  for (const RowSet& rows : sets) {
    const v1::Stage own = rows.summary->stage();
    const v1::Stage stage = find_summary(process, own) ? own : v1::STAGE_ALL;
    const Teams& of_stage =
        teams.try_emplace(stage, process, stage, KnownEvents(process).cpu_time).first->second;
    FloorFinder(process, rows, roofs, of_stage.size(), callers).add_floors();
  }
}

}  // namespace opstat::client
