// The advice on how a program arranges its data, its ops and its threads.
#include <algorithm>
#include <cmath>

#include "client/model/explain/limit.h"
#include "client/model/explain/multiplies.h"
#include "client/model/explain/rules.h"

namespace opstat::client::rules {
namespace {

bool only_moves_data(std::string_view type) {
  constexpr std::array kTypes{"reorder",    "reorderinput", "reorderoutput", "transpose",
                              "contiguous", "clone",        "copy",          "copy_",
                              "cont",       "dup",          "to_mkldnn",     "to_dense"};
  return std::ranges::count(kTypes, os::lower_case(type)) > 0;
}

// Of the faults in ops, the share in those that have some again and again.
double recurring_share(const Scene& scene, std::optional<size_t> faults) {
  double recurring = 0;
  double all = 1;
  for (const v1::Row& row : scene.phase.process->rows()) {
    if (row.stage() != scene.phase.summary().stage() || row.breakdown() != v1::BREAKDOWN_OP)
      continue;
    const v1::Count& count = count_in(row, faults);
    // A kernel has calls in many layers, of which only some may need much memory.
    const uint64_t rounds =
        scene.phase.summary().iterations() ? scene.phase.summary().iterations() : row.calls();
    all += static_cast<double>(count.self());
    if (4 * count.calls_with_any() >= rounds) recurring += static_cast<double>(count.self());
  }
  return recurring / all;
}

}  // namespace

// They are often kernels inside a layer, so this rule looks at paths and not at blocks.
std::optional<Case> reorders(const Scene& scene) {
  const v1::Process& process = *scene.phase.process;
  const auto type_of = [&](uint32_t index) -> const std::string& {
    const v1::Op& op = op_at(process, index);
    return op.type().empty() ? op.name() : op.type();
  };
  const auto moves = [&](uint32_t op) { return only_moves_data(type_of(op)); };
  std::map<std::string_view, double> by_type;
  double all_ns = 0;
  for (const v1::Row& row : process.rows()) {
    // A transpose that takes a moment is a view.
    if (row.stage() != scene.phase.summary().stage() || row.breakdown() != v1::BREAKDOWN_PATH ||
        !moves(row.op()) || std::ranges::any_of(row.path(), moves) ||
        row.time_ns().total() < 5'000 * row.calls())
      continue;
    all_ns += static_cast<double>(row.time_ns().total());
    by_type[type_of(row.op())] += static_cast<double>(row.time_ns().total());
  }
  if (by_type.empty() || scene.lacks_cpus()) return std::nullopt;
  const auto most =
      std::ranges::max_element(by_type, {}, [](const auto& each) { return each.second; });
  // The data that they write also pushes other data out of the caches.
  return Case{std::min(1.25 * all_ns, scene.phase.wall_ns),
              fmt::format("Ops that only copy data or change its layout take {} of the time, most "
                          "of it in {}; `opstat run --tree --filter {}` shows their callers.",
                          scene.percent(all_ns), most->first, most->first),
              "Keep one layout from layer to layer, as with channels_last in PyTorch, and convert "
              "the weights once, before the first inference."};
}

std::optional<Case> tiny_ops(const Scene& scene) {
  const Culprits tiny(scene, [](const ReportRow& row) {
    const std::optional<Limit> limit = limit_of(row);
    return (limit ? limit->bound == Limit::Bound::kOverhead : is_tiny(row)) ? most_gain_ns(row) : 0;
  });
  const ReportRow& all_ops = scene.phase.blocks.all_ops;
  if (!tiny.worst || 5 * tiny.all.self_ns < 2 * all_ops.self_ns) return std::nullopt;
  // The time between the ops goes with them.
  double large_ns = 0;
  for (const ReportRow& row : scene.phase.blocks.rows) {
    if (limit_of(row).value_or(Limit{.bound = Limit::Bound::kOverhead}).bound !=
        Limit::Bound::kOverhead)
      large_ns += static_cast<double>(row.self_ns);
  }
  const auto calls = static_cast<double>(tiny.all.calls);
  return Case{
      scene.phase.wall_ns - large_ns - tiny.all.work.floor.ns,
      fmt::format("{} {} {} calls{} of {} each, too short for the work to outweigh the call.",
                  tiny.names, tiny.verb("has", "have"),
                  count_text(calls / scene.phase.blocks.inferences()),
                  scene.phase.summary().iterations() ? " an inference," : "",
                  duration_text(static_cast<double>(tiny.all.self_ns) / calls)),
      "Give each call more work: batch the inputs, or fuse the ops, as torch.compile and "
      "ONNX Runtime's graph optimisations do."};
}

std::optional<Case> saturated_bandwidth(const Scene& scene) {
  const Culprits full(scene, [](const ReportRow& row) {
    const std::optional<Limit> limit = limit_of(row);
    const bool is_full = limit && limit->bound_text() == std::string_view("DRAM");
    // With ever fewer bytes, only the arithmetic is left.
    return is_full ? limit->wall_ns - row.work.floor.compute_ns : 0;
  });
  if (!full.worst || static_cast<double>(full.all.self_ns) < 0.4 * scene.phase.wall_ns)
    return std::nullopt;
  const WorkSum& work = full.all.work;
  const auto wall_ns = static_cast<double>(work.wall_ns);
  const double percent = 100 * work.floor.ns / wall_ns;
  return Case{
      full.gain_ns,
      fmt::format("{} {} {:.1f} GB/s, which is {:.0f}% of what DRAM gives, so a better kernel "
                  "could save at most {:.0f}% of that time.",
                  full.names, full.verb("moves", "move"), static_cast<double>(work.bytes) / wall_ns,
                  percent, std::max(100 - percent, 0.0)),
      fmt::format("Half the bytes take half the time: use {}, or let a batch of inputs share them.",
                  2 * work.kv_cache_bytes > work.bytes ? "a quantised KV cache"
                  : 2 * work.weight_bytes > work.bytes ? "smaller weights"
                                                       : "a smaller data type")};
}

std::optional<Case> too_many_threads(const Scene& scene) {
  const ReportRow& ops = scene.phase.blocks.all_ops;
  const Sum cpu = scene.cpu(ops);
  const size_t team = scene.phase.blocks.teams.size();
  if (team < 2 || ops.self_ns == 0) return std::nullopt;
  const auto wall_ns = static_cast<double>(ops.self_ns);
  const double cpus = static_cast<double>(cpu.self) / wall_ns;
  const auto work_ns = static_cast<double>(profile::minus_or_zero(cpu.self, cpu.waiting));
  const v1::CpuQuota& quota = scene.phase.process->quota();
  const bool lacks_cpus = scene.lacks_cpus();
  // One thread by itself would be as fast.
  const bool lacks_work = work_ns < wall_ns && 2 * cpu.waiting > cpu.self;
  const double enough = lacks_cpus ? std::max(std::ceil(cpus - 0.1), 1.0) : 1;
  if ((!lacks_cpus && !lacks_work) || enough >= static_cast<double>(team)) return std::nullopt;
  // Threads that take turns also spoil each other's caches, which can cost as much again.
  const double least_ns = std::max(scene.phase.work.floor.ns, work_ns / enough / 2);
  const bool would_fit = lacks_cpus && !scene.is_throttled() && team <= scene.roofs.largest_team();
  return Case{
      std::min(wall_ns - least_ns, 2 * (wall_ns - work_ns / enough)),
      lacks_cpus
          ? fmt::format(
                "{} threads got {:.1f} CPUs{}, and the one that calls the ops waited for a CPU "
                "in {} of the time.",
                team, cpus,
                scene.is_throttled() ? fmt::format(" under a quota of {:g}", quota.cpus()) : "",
                scene.percent(static_cast<double>(ops.cpu_wait_ns)))
          : fmt::format("{} threads do the work of {:.1f}, and wait for each other in {:.0f}% of "
                        "their CPU time.",
                        team, work_ns / wall_ns,
                        100 * static_cast<double>(cpu.waiting) / static_cast<double>(cpu.self)),
      fmt::format("{} {}, with {}.",
                  would_fit ? "The machine has CPUs enough, so other programs or an affinity took "
                              "them: free them, or try"
                            : "Try",
                  plural(static_cast<uint64_t>(enough), "thread"),
                  scene.runs_on("llama.cpp") ? "-t"
                  : scene.runs_on("ONNX Runtime")
                      ? "intra_op_num_threads"
                      : "OMP_NUM_THREADS or the runtime's own setting")};
}

// The timer samples only user mode, so the CPU time that no sample stands for is Linux's.
std::optional<Case> new_memory(const Scene& scene) {
  constexpr uint64_t kFewestCalls = 5;
  constexpr double kLongestFaultNs = 200e3;
  constexpr double kEnoughCpuNs = 25e6;  // for the samples to tell
  const std::optional<size_t> faults = scene.phase.blocks.known.find("page-faults");
  const auto is_faulting = [&](const ReportRow& row) {
    return row.calls >= kFewestCalls && scene.count(row, faults).self >= 2 * row.calls;
  };
  const Culprits faulting(scene, [&](const ReportRow& row) {
    return is_faulting(row) ? static_cast<double>(scene.count(row, faults).self) : 0;
  });
  if (!faulting.worst || recurring_share(scene, faults) < 0.5) return std::nullopt;
  const Sum cpu = scene.cpu(faulting.all);
  const auto work_ns = static_cast<double>(profile::minus_or_zero(cpu.self, cpu.waiting));
  const auto user_ns = static_cast<double>(sampled_ns(faulting.all.multiplies));
  if (user_ns == 0 || work_ns - user_ns < kEnoughCpuNs) return std::nullopt;
  // More than a huge page takes to clear is time in other system calls.
  const double linux_ns = std::min(
      (1 - user_ns / work_ns) * std::min(work_ns, static_cast<double>(faulting.all.self_ns)),
      kLongestFaultNs * faulting.gain_ns);
  if (linux_ns < 0.08 * scene.phase.wall_ns) return std::nullopt;
  // Giving the pages back, and filling the caches again, can take as long again.
  return Case{std::min(2 * linux_ns, scene.phase.wall_ns - scene.phase.work.floor.ns),
              fmt::format("{} {} {} page faults{}, and Linux takes about {} of the time in them.",
                          faulting.names, faulting.verb("has", "have"),
                          count_text(faulting.gain_ns / scene.phase.blocks.inferences()),
                          scene.phase.summary().iterations() ? " an inference" : "",
                          scene.percent(linux_ns)),
              "Reuse the buffers, preload jemalloc or tcmalloc, or have glibc keep its memory: "
              "MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=17179869184."};
}

}  // namespace opstat::client::rules
