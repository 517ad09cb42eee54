// A stand-in for what the profiler reads of tflite::Model, whose generated header no package has.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace stand_in {

// NOLINTBEGIN(readability-identifier-naming): the schema's names
template <typename Item>
struct Vector {
  uint32_t size() const { return static_cast<uint32_t>(items.size()); }
  const Item* Get(uint32_t index) const { return &items.at(index); }
  std::vector<Item> items;
};

enum BuiltinOperator : int {};
inline std::vector<std::string> builtin_names;
inline const char* EnumNameBuiltinOperator(BuiltinOperator code) {
  return builtin_names.at(static_cast<size_t>(code)).c_str();
}
// NOLINTEND(readability-identifier-naming)

// Each node has a code of its own, so one type serves for both.
struct Node {
  uint32_t opcode_index() const { return index; }
  BuiltinOperator builtin_code() const { return code; }
  int8_t deprecated_builtin_code() const { return 0; }
  const std::string* custom_code() const { return custom.empty() ? nullptr : &custom; }
  uint32_t index;
  BuiltinOperator code;
  std::string custom;
};

struct Graph {
  const Vector<Node>* operators() const { return &nodes; }
  Vector<Node> nodes;
};

struct Model {
  const Vector<Graph>* subgraphs() const { return &graphs; }
  const Vector<Node>* operator_codes() const { return graphs.Get(0)->operators(); }
  Vector<Graph> graphs{{Graph()}};
};

}  // namespace stand_in
