// The kernels are in assembly, so that no compiler or build type changes what they measure.
#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "client/roofs/read_loop.h"

namespace opstat::client::roofs {
namespace {

struct Features {
  Features() {
    std::array<unsigned, 4> basic{};  // eax, ebx, ecx, edx
    std::array<unsigned, 4> extended{};
    std::array<unsigned, 4> further{};
    __get_cpuid(1, basic.data(), &basic[1], &basic[2], &basic[3]);
    __get_cpuid_count(7, 0, extended.data(), &extended[1], &extended[2], &extended[3]);
    if (extended[0] >= 1)
      __get_cpuid_count(7, 1, further.data(), &further[1], &further[2], &further[3]);
    const auto has = [](unsigned word, int bit) { return (word >> bit & 1) != 0; };
    unsigned saved = 0;  // the registers that Linux saves
    if (has(basic[2], 27)) asm("xgetbv" : "=a"(saved) : "c"(0) : "edx");
    ssse3 = has(basic[2], 9);
    avx = has(basic[2], 28) && (saved & 0x6) == 0x6;
    avx2 = avx && has(extended[1], 5) && has(basic[2], 12);
    avx_vnni = avx2 && has(further[0], 4);
    avx512 = avx2 && has(extended[1], 16) && has(extended[1], 30) && (saved & 0xe0) == 0xe0;
    avx512_vnni = avx512 && has(extended[2], 11);
    avx512_bf16 = avx512 && has(further[0], 5);
    avx512_fp16 = avx512 && has(extended[3], 23);
    constexpr long kRequestPermission = 0x1023;
    constexpr long kTileData = 18;
    amx = has(extended[3], 22) && has(extended[3], 24) && has(extended[3], 25) &&
          (saved & 0x60000) == 0x60000 &&
          syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  }

  bool ssse3, avx, avx2, avx_vnni, avx512, avx512_vnni, avx512_bf16, avx512_fp16, amx;
};

// A round does STEP for each of the sums \i, with the factors in registers 14 and 15. Registers 12
// and 13 are spare.
constexpr uint64_t kSums = 12;
#define PEAK_KERNEL(LOAD, STEP, END)                                                               \
  [](uint64_t rounds) {                                                                            \
    asm volatile(".irp i,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" LOAD                             \
                 "\\i\n.endr\n"                                                                    \
                 ".p2align 6\n1:\n.irp i,0,1,2,3,4,5,6,7,8,9,10,11\n" STEP                         \
                 "\n.endr\ndec %0\njnz 1b\n" END                                                   \
                 : "+r"(rounds)                                                                    \
                 : "r"(kOperand)                                                                   \
                 : "memory", "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", \
                   "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");          \
  }
#define SSE_KERNEL(STEP) PEAK_KERNEL("movaps (%1),%%xmm", STEP, "")
#define AVX_KERNEL(R, STEP) PEAK_KERNEL("vmovaps (%1),%%" R, STEP, "vzeroupper")

#define SSE_MULTIPLY_ADD(TYPE) \
  SSE_KERNEL("movaps %%xmm14,%%xmm13\nmul" TYPE " %%xmm15,%%xmm13\nadd" TYPE " %%xmm13,%%xmm\\i")
#define AVX_MULTIPLY_ADD(TYPE)                                        \
  AVX_KERNEL("ymm", "vmul" TYPE " %%ymm14,%%ymm15,%%ymm13\nvadd" TYPE \
                    " %%ymm13,%%ymm\\i,%%"                            \
                    "ymm\\i")
#define FUSED(INSTRUCTION, R) AVX_KERNEL(R, INSTRUCTION " %%" R "14,%%" R "15,%%" R "\\i")
// Without VNNI, bytes are multiplied into words, and those are summed into 32 bits.
#define WIDENING(R)                                                                           \
  AVX_KERNEL(R, "vpmaddubsw %%" R "14,%%" R "15,%%" R "13\nvpmaddwd %%" R "13,%%" R "12,%%" R \
                "13\nvpaddd %%" R "13,%%" R "\\i,%%" R "\\i")

// Every tile has 16 rows of 64 bytes, and each row is the operand.
struct alignas(64) TileShapes {
  std::array<uint8_t, 16> palette{1};
  std::array<uint16_t, 16> row_bytes{64, 64, 64, 64, 64, 64, 64, 64};
  std::array<uint8_t, 16> rows{16, 16, 16, 16, 16, 16, 16, 16};
};
constexpr TileShapes kTileShapes;
constexpr uint64_t kTileSums = 6;
#define TILE_KERNEL(INSTRUCTION)                                                   \
  [](uint64_t rounds) {                                                            \
    asm volatile(                                                                  \
        "ldtilecfg (%2)\ntileloadd (%1,%3,1),%%tmm6\ntileloadd (%1,%3,1),%%tmm7\n" \
        "1:\n.irp i,0,1,2,3,4,5\n" INSTRUCTION                                     \
        " %%tmm7,%%tmm6,%%tmm\\i\n.endr\n"                                         \
        "dec %0\njnz 1b\ntilerelease"                                              \
        : "+r"(rounds)                                                             \
        : "r"(kOperand), "r"(&kTileShapes), "r"(uint64_t{0})                       \
        : "memory", "cc");                                                         \
  }

struct AvxReader {
  using Vector = float __attribute__((vector_size(32)));

  template <size_t kStreams, bool kPrefetches>
  __attribute__((target("avx"))) static void read(const std::byte* start, size_t bytes) {
    read_in_streams<Vector, kStreams, kPrefetches>(start, bytes);
  }
};

struct Avx512Reader {
  using Vector = float __attribute__((vector_size(64)));

  template <size_t kStreams, bool kPrefetches>
  __attribute__((target("avx512f"))) static void read(const std::byte* start, size_t bytes) {
    read_in_streams<Vector, kStreams, kPrefetches>(start, bytes);
  }
};

}  // namespace

std::vector<PeakKernel> peak_kernels() {
  const Features has;
  std::vector<PeakKernel> all;
  const auto add = [&](bool can, const char* isa, const char* type, uint64_t products,
                       void (*run)(uint64_t)) {
    if (can) all.push_back({isa, type, 2 * products, run});
  };
  add(true, "scalar", "f32", kSums, SSE_MULTIPLY_ADD("ss"));
  add(true, "sse", "f64", 2 * kSums, SSE_MULTIPLY_ADD("pd"));
  add(true, "sse", "f32", 4 * kSums, SSE_MULTIPLY_ADD("ps"));
  add(has.ssse3, "sse", "int8", 16 * kSums,
      SSE_KERNEL("movdqa %%xmm14,%%xmm13\npmaddubsw %%xmm15,%%xmm13\n"
                 "pmaddwd %%xmm12,%%xmm13\npaddd %%xmm13,%%xmm\\i"));
  add(has.avx, "avx", "f64", 4 * kSums, AVX_MULTIPLY_ADD("pd"));
  add(has.avx, "avx", "f32", 8 * kSums, AVX_MULTIPLY_ADD("ps"));
  add(has.avx2, "avx2", "f64", 4 * kSums, FUSED("vfmadd231pd", "ymm"));
  add(has.avx2, "avx2", "f32", 8 * kSums, FUSED("vfmadd231ps", "ymm"));
  add(has.avx2, "avx2", "int8", 32 * kSums, WIDENING("ymm"));
  add(has.avx_vnni, "avx-vnni", "int8", 32 * kSums, FUSED("%{vex%} vpdpbusd", "ymm"));
  add(has.avx512, "avx512", "f64", 8 * kSums, FUSED("vfmadd231pd", "zmm"));
  add(has.avx512, "avx512", "f32", 16 * kSums, FUSED("vfmadd231ps", "zmm"));
  add(has.avx512, "avx512", "int8", 64 * kSums, WIDENING("zmm"));
  add(has.avx512_vnni, "avx512-vnni", "int8", 64 * kSums, FUSED("vpdpbusd", "zmm"));
  add(has.avx512_bf16, "avx512-bf16", "bf16", 32 * kSums, FUSED("vdpbf16ps", "zmm"));
  add(has.avx512_fp16, "avx512-fp16", "f16", 32 * kSums, FUSED("vfmadd231ph", "zmm"));
  add(has.amx, "amx", "bf16", kTileSums * 16 * 16 * 32, TILE_KERNEL("tdpbf16ps"));
  add(has.amx, "amx", "int8", kTileSums * 16 * 16 * 64, TILE_KERNEL("tdpbssd"));
  return all;
}

std::vector<ReadKernel> read_kernels() {
  const Features has;
  return has.avx512 ? read_kernels_of<Avx512Reader>()
         : has.avx  ? read_kernels_of<AvxReader>()
                    : read_kernels_of<NarrowReader>();
}

}  // namespace opstat::client::roofs
#endif
