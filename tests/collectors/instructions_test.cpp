// The decoders on bytes that no compiler made. tests/instructions has real code.
#include <random>

#include "collectors/instructions/kernel_finder.h"
#include "tests/catch.h"

namespace opstat::collectors {
namespace {

KernelFinder finder_in(const std::vector<uint8_t>& code, uint64_t start,
                       KernelFinder::Decoder decoder) {
  const auto read = [&code, start](uint64_t address, std::span<uint8_t> out) {
    const size_t offset = std::min<uint64_t>(address - start, code.size());
    const size_t bytes = std::min(code.size() - offset, out.size());
    std::copy_n(code.data() + offset, bytes, out.data());
    return bytes;
  };
  return KernelFinder(read, decoder);
}

TEST_CASE(
    "In random bytes, an answer depends on neither the code's address nor earlier questions") {
  constexpr uint64_t kBytes = 3 * 4096;
  for (const KernelFinder::Decoder decoder : {KernelFinder::kNative, &decode_arm64}) {
    std::mt19937 random(19);
    std::vector<uint8_t> code(kBytes);
    std::ranges::generate(code, [&] { return static_cast<uint8_t>(random()); });
    // Few random bytes are a multiplication of x86-64, so these are `mulps`.
    for (size_t at = 0; at + 1 < kBytes; at += 2 + random() % 100) {
      code[at] = 0x0f;
      code[at + 1] = 0x59;
    }
    KernelFinder lowest = finder_in(code, 0, decoder);
    KernelFinder highest = finder_in(code, -kBytes, decoder);
    std::vector<std::optional<Multiplications>> answers;
    for (uint64_t offset = 0; offset < kBytes; ++offset) answers.push_back(lowest.around(offset));
    size_t different = 0;
    size_t multiplying = 0;
    for (uint64_t offset = kBytes; offset-- > 0;) {
      const auto answer = highest.around(offset - kBytes);
      different += answer != answers[offset];
      multiplying += answer && !answer->isa.empty() && !answer->type.empty();
    }
    CHECK(different == 0);
    CHECK(multiplying > 0);
    CHECK(!lowest.around(kBytes));
  }
}

TEST_CASE("Memory that is still to be written holds no instruction") {
  const std::vector<uint8_t> zeros(64);
  for (const KernelFinder::Decoder decoder : {KernelFinder::kNative, &decode_arm64})
    CHECK(!finder_in(zeros, 0, decoder).around(0));
}

}  // namespace
}  // namespace opstat::collectors
