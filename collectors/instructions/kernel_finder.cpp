#include "collectors/instructions/kernel_finder.h"

#include <algorithm>

namespace opstat::collectors {
namespace {

constexpr size_t kMostSearched = 4096;  // generated loops are unrolled to thousands of instructions
constexpr size_t kLongestRun = 64;
constexpr size_t kMostNodes = 131'072;
constexpr size_t kMostPages = 2048;
constexpr size_t kCodePageBytes = 4096;
constexpr size_t kLongestInstruction = 15;

}  // namespace

std::span<const uint8_t> KernelFinder::code_at(uint64_t address) {
  const size_t offset = address % kCodePageBytes;
  const auto [found, added] = pages_.try_emplace(address - offset);
  std::vector<uint8_t>& page = found->second;
  if (added) {
    page.resize(kCodePageBytes + kLongestInstruction);
    page.resize(reader_(address - offset, page));
  }
  return std::span(page).subspan(std::min(offset, page.size()));
}

uint32_t KernelFinder::node_at(uint64_t address) {
  const auto [found, added] = indices_.try_emplace(address, nodes_.size());
  if (added) nodes_.push_back({address, decoder_(code_at(address))});
  return found->second;
}

uint32_t KernelFinder::follow(uint32_t index, bool to_target) {
  using enum Instruction::Flow;
  const Node& node = nodes_[index];
  const Instruction::Flow flow = node.instruction.flow;
  if (to_target ? flow != kBranch && flow != kJump : flow == kJump || flow == kLeave)
    return kNoNode;
  const auto link = to_target ? &Node::target : &Node::next;
  if (node.*link != kNoNode) return node.*link;
  const int64_t distance = to_target ? node.instruction.target : node.instruction.bytes;
  const uint32_t found = node_at(node.address + static_cast<uint64_t>(distance));  // moves `node`
  return nodes_[index].*link = found;
}

std::vector<uint32_t> KernelFinder::loop_through(uint32_t start) {
  ++search_;
  std::vector<uint32_t> reached{start};
  for (size_t done = 0; done < reached.size() && done < kMostSearched; ++done) {
    for (const bool to_target : {false, true}) {
      const uint32_t index = follow(reached[done], to_target);
      if (index == start) {
        std::vector<uint32_t> loop{reached[done]};
        while (loop.back() != start) loop.push_back(nodes_[loop.back()].from);
        std::ranges::reverse(loop);
        return loop;
      }
      if (index == kNoNode || nodes_[index].search == search_) continue;
      nodes_[index].search = search_;
      nodes_[index].from = reached[done];
      reached.push_back(index);
    }
  }
  return {};
}

// It ends at a call, which may be one that never returns, before another function's code.
std::vector<uint32_t> KernelFinder::run_from(uint32_t start) {
  std::vector<uint32_t> run;
  for (uint32_t index = start; index != kNoNode && run.size() < kLongestRun;) {
    run.push_back(index);
    const Instruction::Flow flow = nodes_[index].instruction.flow;
    if (flow == Instruction::Flow::kCall) break;
    index = follow(index, flow == Instruction::Flow::kJump);
  }
  return run;
}

std::optional<Multiplications> KernelFinder::around(uint64_t address) {
  if (pages_.size() > kMostPages) pages_.clear();
  if (nodes_.size() > kMostNodes) {
    nodes_.clear();
    indices_.clear();
  }
  const uint32_t start = node_at(address);
  if (nodes_[start].instruction.bytes == 0) return std::nullopt;
  std::vector<uint32_t> indices = loop_through(start);
  const bool is_loop = !indices.empty();
  if (!is_loop) indices = run_from(start);
  std::vector<const Instruction*> path;
  path.reserve(indices.size());
  for (const uint32_t index : indices) path.push_back(&nodes_[index].instruction);
  return multiplications_of(path, is_loop);
}

}  // namespace opstat::collectors
