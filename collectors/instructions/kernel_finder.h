// Tells which multiplications a sample was among, from the code alone. x86-64 cannot be decoded
// backwards, and stripped or generated code has no function to start from. So it follows every
// branch forwards from the sample, and takes the shortest way back to the sample as the innermost
// loop. Code that is in no loop is judged by the instructions that come next.
#pragma once

#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "collectors/instructions/multiplications.h"

namespace opstat::collectors {

class KernelFinder {
 public:
  using Decoder = Instruction (*)(std::span<const uint8_t>);
  // Copies the code at an address, and returns how many bytes there were.
  using Reader = std::function<size_t(uint64_t address, std::span<uint8_t> out)>;

#ifdef __x86_64__
  static constexpr Decoder kNative = decode_x86;
#else
  static constexpr Decoder kNative = decode_arm64;
#endif

  // The code must not change while the finder lives, since it keeps what it has decoded.
  explicit KernelFinder(Reader reader, Decoder decoder = kNative)
      : reader_(std::move(reader)), decoder_(decoder) {}

  // Nothing if there is no instruction at the address.
  std::optional<Multiplications> around(uint64_t address);

 private:
  static constexpr uint32_t kNoNode = UINT32_MAX;

  struct Node {
    uint64_t address;
    Instruction instruction;
    uint32_t next = kNoNode;  // these two are found when they are first wanted
    uint32_t target = kNoNode;
    uint32_t search = 0;  // the last one that came here, and from where
    uint32_t from = kNoNode;
  };

  std::span<const uint8_t> code_at(uint64_t address);
  uint32_t node_at(uint64_t address);
  uint32_t follow(uint32_t index, bool to_target);
  std::vector<uint32_t> loop_through(uint32_t start);
  std::vector<uint32_t> run_from(uint32_t start);

  Reader reader_;
  Decoder decoder_;
  std::unordered_map<uint64_t, std::vector<uint8_t>> pages_;
  std::unordered_map<uint64_t, uint32_t> indices_;  // by address
  std::vector<Node> nodes_;
  uint32_t search_ = 0;
};

}  // namespace opstat::collectors
