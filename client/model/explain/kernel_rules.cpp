// The advice on the instructions that an op multiplies with.
#include "client/model/explain/limit.h"
#include "client/model/explain/multiplies.h"
#include "client/model/explain/rules.h"

namespace opstat::client::rules {
namespace {

// Of a block that does arithmetic, and that memory does not hold back.
std::optional<Isa> kernel_to_blame(const ReportRow& row) {
  const std::optional<Limit> limit = limit_of(row);
  const std::optional<Isa> isa = isa_of(row.multiplies);
  if (!limit || row.work.flops == 0 || !isa || !isa->is_typical() ||
      limit->bound == Limit::Bound::kMemory || limit->bound == Limit::Bound::kOverhead)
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

std::string_view asked_type(const ReportRow& row, const Isa& isa) {
  return row.work.type.empty() ? roof_type(isa.type) : row.work.type;
}

// A compiler gives these sets to a build that is not for any particular CPU.
bool is_baseline(const Isa& isa) {
  return isa.name == "scalar" || isa.name == "sse" || isa.name == "avx" || isa.name == "neon";
}

const char* way_to_newer_instructions(const Scene& scene, const Isa& isa, std::string_view binary) {
  if (scene.runs_on("ggml")) {
    return is_baseline(isa)
               ? "Build ggml for this CPU, with cmake -DGGML_NATIVE=ON."
               : "Build ggml with cmake -DGGML_NATIVE=ON. If it is built so, try "
                 "another quantisation, since not all have kernels for those instructions.";
  }
  if (binary.starts_with("libmkl_def")) {
    return "MKL has chosen its generic kernels, as it does on CPUs that are not Intel's. Use a "
           "build of the runtime with another BLAS.";
  }
  if (scene.phase.process->runtimes().empty()) {
    return is_baseline(isa) ? "Compile for this CPU, as with -O3 -march=native, and see that the "
                              "loop is vectorised."
                            : "Compile with -march=native -mprefer-vector-width=512, or use those "
                              "instructions' intrinsics.";
  }
  return "Unset any cap, such as ONEDNN_MAX_CPU_ISA, ATEN_CPU_CAPABILITY or "
         "MKL_ENABLE_INSTRUCTIONS, or install a build of the runtime that is tuned for this CPU.";
}

// A first inference also maps its weights in, which no kernel makes quicker.
double gain_of_kernel(const Scene& scene, const ReportRow& row, double most_ns) {
  const Sum cpu = scene.cpu(row);
  if (scene.phase.summary().stage() != v1::STAGE_FIRST || cpu.self <= cpu.waiting) return most_ns;
  const double in_user_mode = static_cast<double>(sampled_ns(row.multiplies)) /
                              static_cast<double>(std::max(cpu.self - cpu.waiting, row.self_ns));
  return std::min(most_ns, in_user_mode * static_cast<double>(row.self_ns) - row.work.floor.ns);
}

}  // namespace

std::optional<Case> older_instructions(const Scene& scene) {
  constexpr double kLeastRatio = 1.4;
  const auto as_run = [&](const Isa& isa) { return scene.roofs.gops(isa.name, isa.type, 1); };
  const Culprits slow(scene, [&](const ReportRow& row) {
    const std::optional<Isa> isa = kernel_to_blame(row);
    if (!isa || is_emulated(row, *isa) || as_run(*isa) == 0) return 0.0;
    const double ratio = scene.roofs.best(asked_type(row, *isa), 1).gops / as_run(*isa);
    if (ratio < kLeastRatio) return 0.0;
    // Baseline code is mostly a fallback, which is slower than its instructions alone make it.
    if (is_baseline(*isa)) return gain_of_kernel(scene, row, most_gain_ns(row));
    // A tuned kernel gains only by the ratio, and only if arithmetic holds it back.
    const auto wall_ns = static_cast<double>(row.work.wall_ns);
    if (row.work.floor.compute_as_run_ns < wall_ns / 4) return 0.0;
    return gain_of_kernel(scene, row, std::min(most_gain_ns(row), wall_ns - wall_ns / ratio));
  });
  if (!slow.worst) return std::nullopt;
  const Isa isa = isa_of(slow.all.multiplies).value_or(Isa{});
  // Of the block with the most to gain among those that have this kernel.
  const auto& rows = scene.phase.blocks.rows;
  const auto typical = std::ranges::find_if(rows, [&](const ReportRow& row) {
    return kernel_to_blame(row).value_or(Isa{}).text() == isa.text();
  });
  if (typical == rows.end() || as_run(isa) == 0) return std::nullopt;
  const std::string_view type = asked_type(*typical, isa);
  const std::string binary = binary_with(scene, isa);
  const RoofLookup::Peak best = scene.roofs.best(type, 1);
  return Case{
      slow.gain_ns,
      fmt::format("{} {} mostly with {} in {}. This CPU's {} {} has {:.1f} times that peak.",
                  slow.names, slow.verb("multiplies", "multiply"), os::printable(isa.text()),
                  binary, os::printable(best.isa), os::printable(best.type),
                  best.gops / as_run(isa)),
      way_to_newer_instructions(scene, isa, binary)};
}

std::optional<Case> emulated_type(const Scene& scene) {
  const Culprits slow(scene, [&](const ReportRow& row) {
    const std::optional<Isa> isa = kernel_to_blame(row);
    if (!isa || !is_emulated(row, *isa)) return 0.0;
    // Without instructions for the type, the remedy is f32, which has twice the bytes.
    const Floor& floor = row.work.floor;
    const double times = scene.roofs.multiplies(row.work.type) ? 1 : 2;
    const double least_ns = std::max(floor.ns, times * std::ranges::max(floor.memory_ns));
    return gain_of_kernel(scene, row, static_cast<double>(row.work.wall_ns) - least_ns);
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

}  // namespace opstat::client::rules
