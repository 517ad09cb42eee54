#include "client/model/explain/advice.h"

#include <fmt/format.h>

#include <cmath>

#include "client/model/explain/limit.h"
#include "client/model/explain/multiplies.h"
#include "client/model/numbers.h"
#include "os/text.h"

namespace opstat::client {
namespace {

struct Scene {
  Sum count(const ReportRow& row, std::optional<size_t> event) const {
    return event ? row.counts[*event].value_or(Sum{}) : Sum{};
  }
  Sum cpu(const ReportRow& row) const { return count(row, phase.blocks.known.cpu_time); }
  std::string percent(double ns) const { return fixed_text(100 * ns / phase.wall_ns, 0) + "%"; }

  const ExplainedPhase& phase;
  const RoofLookup& roofs;
  double denormal_slowdown;
};

struct Case {
  double gain_ns = 0;
  std::string evidence;
  std::string remedy;
};

// The blocks that a rule applies to.
struct Culprits {
  // `gain_in` gives 0 for the others.
  Culprits(const Scene& scene, const auto& gain_in) {
    for (const ReportRow& row : scene.phase.blocks.rows) {
      const double gain = gain_in(row);
      if (gain <= 0) continue;
      gain_ns += gain;
      if (!worst || gain > worst_gain_ns) std::tie(worst, worst_gain_ns) = std::pair(&row, gain);
      all.add(row);
      all.work.add(row.work);
      ++blocks;
    }
    if (!worst) return;
    names = fmt::format("{}{}, with {} of the time,", os::shorten(os::printable(worst->name), 40),
                        blocks > 1 ? fmt::format(" and {} more", blocks - 1) : "",
                        scene.percent(static_cast<double>(all.self_ns)));
  }

  // For a verb that agrees with `names`.
  const char* verb(const char* of_one, const char* of_several) const {
    return blocks > 1 ? of_several : of_one;
  }

  ReportRow all;
  const ReportRow* worst = nullptr;
  double worst_gain_ns = 0;
  double gain_ns = 0;
  size_t blocks = 0;
  std::string names;
};

// Of a block that does arithmetic, and that memory does not hold back.
std::optional<Isa> kernel_to_blame(const ReportRow& row) {
  const std::optional<Limit> limit = limit_of(row);
  const std::optional<Isa> isa = isa_of(row.multiplies);
  if (!limit || row.work.flops == 0 || !isa || limit->bound == Limit::Bound::kMemory ||
      limit->bound == Limit::Bound::kOverhead)
    return std::nullopt;
  return isa;
}

// Attention converts its KV cache as a matter of course, since that is kept small on purpose.
bool is_emulated(const ReportRow& row, const Isa& isa) {
  return isa.type == "f32" && !row.work.type.empty() && row.work.type != "f32" &&
         row.work.type != "f64" && row.work.kv_cache_bytes == 0;
}

// The binary with the most samples of this kind.
std::string binary_with(const Scene& scene, const Isa& isa) {
  const v1::Process& process = *scene.phase.process;
  std::map<std::string_view, uint64_t> files;
  for (const v1::Row& row : process.rows()) {
    if (row.breakdown() != v1::BREAKDOWN_CODE || row.stage() != scene.phase.summary().stage())
      continue;
    const v1::Code& code = process.code(static_cast<int>(row.code()));
    if (code.isa() == isa.name && code.type() == isa.type)
      files[code.file()] += count_in(row, scene.phase.blocks.known.cpu_time).self();
  }
  if (files.empty()) return "unknown code";
  const std::string_view file =
      std::ranges::max_element(files, {}, [](const auto& each) { return each.second; })->first;
  return file == "[generated]" ? "generated code" : os::printable(os::split(file, '/').back());
}

bool runs_on(const Scene& scene, std::string_view runtime) {
  return std::ranges::any_of(scene.phase.process->runtimes(),
                             [&](const std::string& name) { return name.starts_with(runtime); });
}

std::string_view asked_type(const ReportRow& row, const Isa& isa) {
  return row.work.type.empty() ? roof_type(isa.type) : row.work.type;
}

const char* way_to_newer_instructions(const Scene& scene, std::string_view binary) {
  if (runs_on(scene, "ggml")) return "Build ggml for this CPU, with cmake -DGGML_NATIVE=ON.";
  if (binary.starts_with("libmkl_def")) {
    return "MKL has chosen its generic kernels, as it does on CPUs that are not Intel's. Use a "
           "build "
           "of the runtime with another BLAS.";
  }
  if (scene.phase.process->runtimes().empty())
    return "Compile for this CPU, as with -O3 -march=native, and see that the loop is vectorised.";
  return "Unset any cap, such as ONEDNN_MAX_CPU_ISA, ATEN_CPU_CAPABILITY or "
         "MKL_ENABLE_INSTRUCTIONS, or install a build of the runtime that is tuned for this CPU.";
}

std::optional<Case> older_instructions(const Scene& scene) {
  constexpr double kLeastRatio = 1.4;
  const auto as_run = [&](const Isa& isa) { return scene.roofs.gops(isa.name, isa.type, 1); };
  const Culprits slow(scene, [&](const ReportRow& row) {
    const std::optional<Isa> isa = kernel_to_blame(row);
    const bool is_below =
        isa && isa->is_typical() && !is_emulated(row, *isa) && as_run(*isa) > 0 &&
        scene.roofs.best(asked_type(row, *isa), 1).gops > kLeastRatio * as_run(*isa);
    return is_below ? most_gain_ns(row) : 0;
  });
  if (!slow.worst) return std::nullopt;
  const Isa isa = isa_of(slow.worst->multiplies).value_or(Isa{});
  const std::string_view type = asked_type(*slow.worst, isa);
  const std::string binary = binary_with(scene, isa);
  const RoofLookup::Peak best = scene.roofs.best(type, 1);
  return Case{
      slow.gain_ns,
      fmt::format("{} {} with {} in {}. This CPU's {} {} is {:.1f} times as fast.", slow.names,
                  slow.verb("multiplies", "multiply"), os::printable(isa.text()), binary,
                  os::printable(best.isa), os::printable(type), best.gops / as_run(isa)),
      way_to_newer_instructions(scene, binary)};
}

std::optional<Case> emulated_type(const Scene& scene) {
  const Culprits slow(scene, [&](const ReportRow& row) {
    const std::optional<Isa> isa = kernel_to_blame(row);
    if (!isa || !is_emulated(row, *isa)) return 0.0;
    // Without instructions for the type, the remedy is f32, which has twice the bytes.
    const Floor& floor = row.work.floor;
    const double times = scene.roofs.multiplies(row.work.type) ? 1 : 2;
    return static_cast<double>(row.work.wall_ns) -
           std::max(floor.ns, times * std::ranges::max(floor.memory_ns));
  });
  if (!slow.worst) return std::nullopt;
  const std::string type = os::printable(slow.worst->work.type);
  const bool is_native = scene.roofs.multiplies(slow.worst->work.type);
  return Case{
      slow.gain_ns,
      fmt::format("{} {} {}, but {} it to multiply with {}. This CPU has {}instructions for {}.",
                  slow.names, slow.verb("has", "have"), type, slow.verb("converts", "convert"),
                  os::printable(isa_of(slow.worst->multiplies).value_or(Isa{}).text()),
                  is_native ? "" : "no ", type),
      is_native ? "Unset any cap such as ONEDNN_MAX_CPU_ISA, or choose a build or a format "
                  "that has kernels for the type."
                : "Run the model in f32, or quantise it to int8."};
}

// Little else keeps a loop of vector multiplications so far below both of its roofs.
std::optional<Case> denormals(const Scene& scene) {
  constexpr double kLeastSlowdown = 8;
  if (scene.denormal_slowdown < kLeastSlowdown) return std::nullopt;
  const Culprits slow(scene, [&](const ReportRow& row) {
    const std::optional<Isa> isa = kernel_to_blame(row);
    const Floor& floor = row.work.floor;
    const Sum cpu = scene.cpu(row);
    const auto wall_ns = static_cast<double>(row.work.wall_ns);
    const bool is_stalled =
        isa && isa->share > 0.7 && isa->name != "scalar" && isa->type.starts_with('f') &&
        !is_emulated(row, *isa) && std::max(floor.ns, floor.compute_as_run_ns) < wall_ns / 16 &&
        static_cast<double>(isa->cpu_ns) > 0.5 * wall_ns && 2 * cpu.waiting < cpu.self;
    return is_stalled ? most_gain_ns(row) : 0;
  });
  if (!slow.worst) return std::nullopt;
  return Case{
      slow.gain_ns,
      fmt::format("{} {} in vector multiplications that reach only {}% of their peak. That is the "
                  "sign of denormal numbers, which this CPU multiplies {:.0f} times more slowly.",
                  slow.names, slow.verb("stays", "stay"),
                  fixed_text(100 * slow.all.work.floor.compute_as_run_ns /
                                 static_cast<double>(slow.all.work.wall_ns),
                             1),
                  scene.denormal_slowdown),
      "Flush them to zero, with torch.set_flush_denormal(True), ONNX Runtime's "
      "session.set_denormal_as_zero or _MM_SET_FLUSH_ZERO_MODE, or set the tiny weights to 0."};
}

bool only_moves_data(std::string_view type) {
  constexpr std::array kTypes{"reorder",    "reorderinput", "reorderoutput", "transpose",
                              "contiguous", "clone",        "copy",          "copy_",
                              "cont",       "dup",          "to_mkldnn",     "to_dense"};
  return std::ranges::count(kTypes, os::lower_case(type)) > 0;
}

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
  if (by_type.empty()) return std::nullopt;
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
  return Case{
      full.gain_ns,
      fmt::format("{} {} {:.1f} GB/s, which is {:.0f}% of what DRAM gives, so a better kernel "
                  "has little to gain.",
                  full.names, full.verb("moves", "move"), static_cast<double>(work.bytes) / wall_ns,
                  100 * work.floor.ns / wall_ns),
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
  const bool is_throttled = 5 * quota.throttled_periods() > quota.periods();
  const bool lacks_cpus = 5 * ops.cpu_wait_ns > ops.self_ns || is_throttled;
  // One thread by itself would be as fast.
  const bool lacks_work = work_ns < wall_ns && 2 * cpu.waiting > cpu.self;
  const double enough = lacks_cpus ? std::max(std::ceil(cpus - 0.1), 1.0) : 1;
  if ((!lacks_cpus && !lacks_work) || enough >= static_cast<double>(team)) return std::nullopt;
  // Threads that take turns also spoil each other's caches, and so only the floors hold.
  const double least_ns = std::max(scene.phase.work.floor.ns, work_ns / enough / 2);
  return Case{
      std::min(wall_ns - least_ns, 2 * (wall_ns - work_ns / enough)),
      lacks_cpus
          ? fmt::format(
                "{} threads got {:.1f} CPUs{}, and the one that calls the ops waited for a CPU "
                "in {} of the time.",
                team, cpus, is_throttled ? fmt::format(" under a quota of {:g}", quota.cpus()) : "",
                scene.percent(static_cast<double>(ops.cpu_wait_ns)))
          : fmt::format("{} threads do the work of {:.1f}, and wait for each other in {:.0f}% of "
                        "their CPU time.",
                        team, work_ns / wall_ns,
                        100 * static_cast<double>(cpu.waiting) / static_cast<double>(cpu.self)),
      fmt::format("Try {}, with {}.", plural(static_cast<uint64_t>(enough), "thread"),
                  runs_on(scene, "llama.cpp") ? "-t"
                  : runs_on(scene, "ONNX Runtime")
                      ? "intra_op_num_threads"
                      : "OMP_NUM_THREADS or the runtime's own setting")};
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

// The timer samples only user mode, so the CPU time that no sample stands for is Linux's.
std::optional<Case> new_memory(const Scene& scene) {
  constexpr uint64_t kFewestCalls = 5;
  constexpr double kEnoughCpuNs = 25e6;  // for the samples to tell
  const std::optional<size_t> faults = scene.phase.blocks.known.find("page-faults");
  const auto is_faulting = [&](const ReportRow& row) {
    return row.calls >= kFewestCalls && scene.count(row, faults).self >= row.calls;
  };
  const Culprits faulting(scene, [&](const ReportRow& row) {
    return is_faulting(row) ? static_cast<double>(scene.count(row, faults).self) : 0;
  });
  if (!faulting.worst || recurring_share(scene, faults) < 0.5) return std::nullopt;
  const Sum cpu = scene.cpu(faulting.all);
  const auto work_ns = static_cast<double>(profile::minus_or_zero(cpu.self, cpu.waiting));
  const auto user_ns = static_cast<double>(sampled_ns(faulting.all.multiplies));
  if (user_ns == 0 || work_ns - user_ns < kEnoughCpuNs) return std::nullopt;
  const double linux_ns =
      (1 - user_ns / work_ns) * std::min(work_ns, static_cast<double>(faulting.all.self_ns));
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

struct AdviceRule {
  const char* kind;
  const char* title;
  std::optional<Case> (*case_in)(const Scene&);
};

constexpr std::array kAdviceRules{
    AdviceRule{"older-instructions", "Use this CPU's instructions", older_instructions},
    AdviceRule{"emulated-type", "Use a type that this CPU multiplies", emulated_type},
    AdviceRule{"denormals", "Flush denormal numbers", denormals},
    AdviceRule{"reorders", "Move less data between layouts", reorders},
    AdviceRule{"tiny-ops", "Make the ops larger", tiny_ops},
    AdviceRule{"saturated-bandwidth", "Read fewer bytes", saturated_bandwidth},
    AdviceRule{"too-many-threads", "Use fewer threads", too_many_threads},
    AdviceRule{"new-memory", "Reuse memory", new_memory},
};

}  // namespace

std::vector<Advice> find_advice(const Explanation& explanation, const v1::Roofs& roofs) {
  constexpr size_t kMostAdvice = 5;
  constexpr double kLeastOfPhase = 0.12;
  constexpr double kLeastOfAll = 0.03;
  const RoofLookup lookup(roofs);
  std::vector<Advice> all;
  for (const AdviceRule& rule : kAdviceRules) {
    Advice advice{rule.kind, rule.title, "", "", {}};
    double most_ns = 0;
    for (const ExplainedPhase& phase : explanation.phases) {
      if (explanation.is_cold(phase)) continue;
      const auto found = phase.wall_ns > 0
                             ? rule.case_in({phase, lookup, roofs.denormal_slowdown()})
                             : std::nullopt;
      if (!found || found->gain_ns < kLeastOfPhase * phase.wall_ns) continue;
      advice.gains.push_back({&phase, std::min(found->gain_ns, phase.wall_ns)});
      if (found->gain_ns <= most_ns) continue;
      std::tie(most_ns, advice.evidence, advice.remedy) =
          std::tie(found->gain_ns, found->evidence, found->remedy);
      if (explanation.phases.size() > 1 && !phase.summary().phase().empty())
        advice.evidence.insert(0, "In " + os::printable(phase.summary().phase()) + ": ");
    }
    if (advice.gain_ns() > kLeastOfAll * explanation.wall_ns()) all.push_back(std::move(advice));
  }
  std::ranges::stable_sort(all, std::greater(), &Advice::gain_ns);
  if (all.size() > kMostAdvice) all.erase(all.begin() + kMostAdvice, all.end());
  return all;
}

}  // namespace opstat::client
