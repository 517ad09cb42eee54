// Kernels that are built to be bound by one thing each:  bounded KERNEL[,KERNEL...] [INFERENCES]
//
// An inference calls each of the named kernels once. The build is for the CPU that it is made on.
#include <opstat/opstat.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <functional>
#include <map>
#include <numeric>
#include <random>
#include <sstream>
#include <string>
#include <vector>

namespace {

#if defined(__AVX512F__)
constexpr size_t kVectorBytes = 64;
#elif defined(__AVX__)
constexpr size_t kVectorBytes = 32;
#else
constexpr size_t kVectorBytes = 16;
#endif
using Vector = float __attribute__((vector_size(kVectorBytes)));

constexpr size_t kSums = 12;
constexpr size_t kLine = 64;
volatile float factor = 0.5F;
volatile float sink = 0;

struct Kernel {
  uint64_t flops = 0;
  uint64_t bytes = 0;
  std::function<void()> run;
};

template <typename Number>
[[gnu::noinline]] Number multiply(uint64_t rounds) {
  const Number by = Number{} + factor;
  std::array<Number, kSums> sums{};
  for (Number& sum : sums) sum += factor;
  for (uint64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (Number& sum : sums) sum = sum * by + by;
  }
  return std::accumulate(sums.begin(), sums.end(), Number{});
}

// It states the work of one of its passes.
Kernel arithmetic(int passes) {
  constexpr uint64_t kRounds = 1 << 19;
  return {2 * kRounds * kSums * kVectorBytes / sizeof(float), 0,
          [=] { sink = multiply<Vector>(kRounds * static_cast<uint64_t>(passes))[0]; }};
}

Kernel scalar_arithmetic() {
  const uint64_t flops = arithmetic(1).flops;
  return {flops, 0, [=] { sink = multiply<float>(flops / 2 / kSums); }};
}

template <typename Element>
Element* huge_pages(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  const size_t all = std::max(bytes, kHugePage);
  void* start = std::aligned_alloc(kHugePage, all);
  madvise(start, all, MADV_HUGEPAGE);
  std::fill_n(static_cast<char*>(start), all, 0);
  return static_cast<Element*>(start);
}

Kernel stream(size_t bytes) {
  const Vector* data = huge_pages<Vector>(bytes);
  return {0, bytes, [=] {
            constexpr size_t kStreams = 4;
            const size_t length = bytes / kVectorBytes / kStreams;
            std::array<Vector, 2 * kStreams> sums{};
            for (size_t at = 0; at < length; at += 2) {
#pragma GCC unroll 8
              for (size_t each = 0; each < sums.size(); ++each)
                sums[each] += data[each / 2 * length + at + each % 2];
            }
            sink = std::accumulate(sums.begin(), sums.end(), Vector{})[0];
          }};
}

// Each load needs the one before it.
Kernel chase() {
  constexpr size_t kLines = size_t{1} << 18;
  constexpr size_t kStride = kLine / sizeof(uint32_t);
  auto* next = huge_pages<uint32_t>(kLines * kLine);
  std::vector<uint32_t> order(kLines);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937(static_cast<unsigned>(sink)));
  for (size_t at = 0; at < kLines; ++at) next[order[at] * kStride] = order[(at + 1) % kLines];
  return {0, kLines * kLine, [=] {
            uint32_t line = 0;
            for (size_t step = 0; step < kLines; ++step) line = next[line * kStride];
            sink = static_cast<float>(line);
          }};
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, std::function<Kernel()>> makers{
      {"arithmetic", [] { return arithmetic(1); }},
      {"twice", [] { return arithmetic(2); }},
      {"scalar", scalar_arithmetic},
      {"unstated",
       [] {
         return Kernel{0, 0, arithmetic(1).run};
       }},
      {"l2", [] { return stream(size_t{256} << 10); }},
      {"dram", [] { return stream(size_t{512} << 20); }},
      {"latency", chase},
      {"tiny", [] {
         return Kernel{2, 8, [] { sink = sink * factor + factor; }};
       }}};
  std::vector<std::pair<opstat_op, Kernel>> ops;
  std::istringstream names(argc > 1 ? argv[1] : "");
  for (std::string name; std::getline(names, name, ',');) {
    const auto& [op, kernel] = ops.emplace_back(opstat_define(name.c_str(), ""), makers.at(name)());
    if (kernel.flops + kernel.bytes > 0) opstat_work(op, kernel.flops, kernel.bytes);
  }
  for (long left = argc > 2 ? std::strtol(argv[2], nullptr, 10) : 10; left > 0; --left) {
    opstat_iteration_begin();
    for (const auto& [op, kernel] : ops) {
      const opstat_scope call(op);
      kernel.run();
    }
    opstat_iteration_end();
  }
}
