// What the ReadKernels of all architectures are made from.
#pragma once

#include "client/roofs/kernels.h"

namespace opstat::client::roofs {

// As f64, f32, f16 and bf16, its numbers are normal ones. Some CPUs are slow with denormals.
alignas(64) inline constexpr uint32_t kOperand[16] = {
    0x3c003c00, 0x3c003c00, 0x3c003c00, 0x3c003c00, 0x3c003c00, 0x3c003c00, 0x3c003c00, 0x3c003c00,
    0x3c003c00, 0x3c003c00, 0x3c003c00, 0x3c003c00, 0x3c003c00, 0x3c003c00, 0x3c003c00, 0x3c003c00};

// One stream cannot keep enough misses under way to reach the limit of DRAM.
template <typename Vector, size_t kStreams, bool kPrefetches>
[[gnu::always_inline]] inline void read_in_streams(const std::byte* start, size_t bytes) {
  constexpr size_t kStep = 512 / kStreams;  // of each stream
  constexpr size_t kAhead = 1024;
  const size_t stride = bytes / kStreams;
  for (const std::byte* at = start; at != start + stride; at += kStep) {
#pragma GCC unroll 32
    for (size_t index = 0; index < kStreams * kStep / sizeof(Vector); ++index) {
      const size_t offset = index * sizeof(Vector);
      const std::byte* address = at + offset / kStep * stride + offset % kStep;
      if (kPrefetches && offset % 64 == 0) __builtin_prefetch(address + kAhead);
      [[maybe_unused]] const Vector loaded = *reinterpret_cast<const volatile Vector*>(address);
    }
  }
}

// `Reader::read` is read_in_streams, compiled for one instruction set.
template <typename Reader>
std::vector<ReadKernel> read_kernels_of() {
  return {Reader::template read<1, false>, Reader::template read<2, false>,
          Reader::template read<4, false>, Reader::template read<8, false>,
          Reader::template read<1, true>,  Reader::template read<2, true>,
          Reader::template read<4, true>,  Reader::template read<8, true>};
}

struct NarrowReader {
  using Vector = int __attribute__((vector_size(16)));

  template <size_t kStreams, bool kPrefetches>
  static void read(const std::byte* start, size_t bytes) {
    read_in_streams<Vector, kStreams, kPrefetches>(start, bytes);
  }
};

}  // namespace opstat::client::roofs
