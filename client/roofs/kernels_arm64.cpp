// The kernels are in assembly, so that no compiler or build type changes what they measure.
#ifdef __aarch64__
#include <asm/hwcap.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

#include "client/roofs/read_loop.h"

namespace opstat::client::roofs {
namespace {

// A round does STEP for each of the sums \i, with the factors in registers 30 and 31. Register 29
// is spare. Four pipes with four cycles of latency need 16 sums.
constexpr uint64_t kSums = 20;
#define PEAK_KERNEL(LOAD, STEP)                                                                \
  [](uint64_t rounds) {                                                                        \
    asm volatile(                                                                              \
        ".arch armv8.6-a+fp16+sve\n"                                                           \
        ".irp i,0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,30,31\n" LOAD              \
        "\n.endr\n"                                                                            \
        "1:\n.irp i,0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27\n" STEP                \
        "\n.endr\nsubs %0,%0,1\nb.ne 1b"                                                       \
        : "+r"(rounds)                                                                         \
        : "r"(kOperand)                                                                        \
        : "memory", "cc", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v16", "v17", "v18", \
          "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v29", "v30", "v31"); \
  }
#define NEON_KERNEL(STEP) PEAK_KERNEL("ldr q\\i,[%1]", STEP)
#define FUSED(INSTRUCTION, SUMS, FACTORS) \
  NEON_KERNEL(INSTRUCTION " v\\i\\()." SUMS ",v30." FACTORS ",v31." FACTORS)
// Every call may change p0, so it need not be listed as changed.
#define SVE_KERNEL(STEP) PEAK_KERNEL("ptrue p0.b\nld1rqw {z\\i\\().s},p0/z,[%1]", STEP)

}  // namespace

std::vector<PeakKernel> peak_kernels() {
  const auto first = getauxval(AT_HWCAP);
  const auto second = getauxval(AT_HWCAP2);
  const auto sve_bytes =
      static_cast<uint64_t>(first & HWCAP_SVE ? prctl(PR_SVE_GET_VL) & PR_SVE_VL_LEN_MASK : 0);
  std::vector<PeakKernel> all;
  const auto add = [&](uint64_t can, const char* isa, const char* type, uint64_t products,
                       void (*run)(uint64_t)) {
    if (can) all.push_back({isa, type, 2 * products * kSums, run});
  };
  add(1, "scalar", "f32", 1, NEON_KERNEL("fmadd s\\i,s30,s31,s\\i"));
  add(1, "neon", "f64", 2, FUSED("fmla", "2d", "2d"));
  add(1, "neon", "f32", 4, FUSED("fmla", "4s", "4s"));
  add(first & HWCAP_ASIMDHP, "neon", "f16", 8, FUSED("fmla", "8h", "8h"));
  add(1, "neon", "int8", 16,
      NEON_KERNEL("smull v29.8h,v30.8b,v31.8b\nsmlal2 v29.8h,v30.16b,v31.16b\n"
                  "sadalp v\\i\\().4s,v29.8h"));
  add(second & HWCAP2_BF16, "neon", "bf16", 16, FUSED("bfmmla", "4s", "8h"));
  add(first & HWCAP_ASIMDDP, "dotprod", "int8", 16, FUSED("sdot", "4s", "16b"));
  add(second & HWCAP2_I8MM, "i8mm", "int8", 32, FUSED("smmla", "4s", "16b"));
  add(sve_bytes, "sve", "f64", sve_bytes / 8, SVE_KERNEL("fmla z\\i\\().d,p0/m,z30.d,z31.d"));
  add(sve_bytes, "sve", "f32", sve_bytes / 4, SVE_KERNEL("fmla z\\i\\().s,p0/m,z30.s,z31.s"));
  add(sve_bytes, "sve", "f16", sve_bytes / 2, SVE_KERNEL("fmla z\\i\\().h,p0/m,z30.h,z31.h"));
  add(sve_bytes, "sve", "int8", sve_bytes, SVE_KERNEL("sdot z\\i\\().s,z30.b,z31.b"));
  return all;
}

std::vector<ReadKernel> read_kernels() { return read_kernels_of<NarrowReader>(); }

}  // namespace opstat::client::roofs
#endif
