#include "adapters/pytorch/values.h"

#include <sys/auxv.h>

namespace opstat::adapters::pytorch {
namespace {

// In the order of c10::ScalarType, which saved models depend on.
constexpr std::array<std::pair<std::string_view, uint64_t>, 16> kTypes{{{"u8", 1},
                                                                        {"i8", 1},
                                                                        {"i16", 2},
                                                                        {"i32", 4},
                                                                        {"i64", 8},
                                                                        {"f16", 2},
                                                                        {"f32", 4},
                                                                        {"f64", 8},
                                                                        {"c32", 4},
                                                                        {"c64", 8},
                                                                        {"c128", 16},
                                                                        {"bool", 1},
                                                                        {"qi8", 1},
                                                                        {"qu8", 1},
                                                                        {"qi32", 4},
                                                                        {"bf16", 2}}};

// A part of c10::TensorImpl.
struct Geometry {
  static constexpr size_t kInlineRank = 5;

  size_t rank;
  std::array<int64_t, 2 * kInlineRank> sizes_and_strides;  // or, past that rank, their address
  int64_t storage_offset;
  int64_t elements;
  uint16_t scalar_type;
  // An optional of the device's type and index. Its flag is first in 2.1, and last since.
  std::array<uint8_t, 3> device;

  bool is_on_cpu() const {
    return device[0] == 0 || (device[0] == 1 && device[1] == 0 && device[2] != 1);
  }
};

// In words; 0 while unknown.
size_t inputs_offset = 0;
size_t geometry_offset = 0;
const void* undefined_tensor = nullptr;
bool (*is_int_list)(const Value*);
bool (*is_tensor_list)(const Value*);

const Geometry& geometry_at(const void* tensor, size_t offset) {
  return *reinterpret_cast<const Geometry*>(static_cast<const int64_t*>(tensor) + offset);
}

// The undefined tensor has one size of 0 with a stride of 1, and the last type.
size_t find_geometry() {
  constexpr size_t kLargestOffset = 10;
  for (size_t offset = 1; offset <= kLargestOffset; ++offset) {
    const Geometry& geometry = geometry_at(undefined_tensor, offset);
    if (geometry.rank == 1 &&
        geometry.sizes_and_strides == decltype(Geometry::sizes_and_strides){0, 0, 0, 0, 0, 1} &&
        geometry.storage_offset == 0 && geometry.scalar_type >= kTypes.size() &&
        geometry.scalar_type < 128) {
      return offset;
    }
  }
  return 0;
}

// In a new record they follow a sequence number of -1. Its own count of them is the proof.
size_t find_inputs(const Module& library) {
  void (*construct)(void*, uint8_t) = nullptr;
  void (*destroy)(void*) = nullptr;
  size_t (*count)(const void*) = nullptr;
  if (!library.find("_ZN2at14RecordFunctionC1ENS_11RecordScopeE", construct) ||
      !library.find("_ZN2at14RecordFunctionD1Ev", destroy) ||
      !library.find("_ZNK2at14RecordFunction10num_inputsEv", count)) {
    return 0;
  }
  alignas(64) std::array<int64_t, 512> record{};
  construct(record.data(), 0);
  size_t offset =
      static_cast<size_t>(std::find(record.begin(), record.end(), -1) - record.begin()) + 1;
  if (offset + 2 <= record.size() && record[offset] == 0 && record[offset + 1] == 0) {
    record[offset + 1] = 7;
    const bool proven = count(record.data()) == 7;
    record[offset + 1] = 0;
    if (!proven) offset = 0;
  } else {
    offset = 0;
  }
  destroy(record.data());
  return offset;
}

// A c10::detail::ListImpl has its std::vector after its reference counts, which took two words
// in older versions and take one now.
Values elements_of(const Value& list) {
  const auto* words = reinterpret_cast<const Value* const*>(list.payload) + 2;
  const auto first = reinterpret_cast<uintptr_t>(words[0]);
  if (first != 0 && first < 4096) ++words;
  return {words[0], words[1]};
}

constexpr std::string_view kStridedClass = "N3c1010TensorImplE";

// The name in its std::type_info.
std::string_view class_of(const Tensor& tensor) {
  return static_cast<const char* const*>(tensor.functions[-1])[1];
}

}  // namespace

std::string_view Tensor::type() const {
  return scalar_type < kTypes.size() ? kTypes[scalar_type].first : "other";
}

uint64_t Tensor::element_bytes() const {
  return scalar_type < kTypes.size() ? kTypes[scalar_type].second : 1;
}

uint64_t Tensor::stored_elements() const {
  if (class_of(*this) != kStridedClass || elements() == 0) return elements();
  uint64_t stored = 1;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    stored *= strides[axis] ? static_cast<uint64_t>(sizes[axis]) : 1;
  return stored;
}

bool Tensor::is_dense() const {
  const std::string_view name = class_of(*this);
  return name == kStridedClass || name.find("OpaqueTensorImpl") != std::string_view::npos ||
         name.find("QTensorImpl") != std::string_view::npos;
}

bool learn_layouts(const Module& library) {
  constexpr const char* kUndefined = "_ZN3c1019UndefinedTensorImpl10_singletonE";
  // A program that names this object has the one that is in use.
  const std::optional<Module> program = Module::at(reinterpret_cast<void*>(getauxval(AT_PHDR)));
  if (!((program && program->find(kUndefined, undefined_tensor)) ||
        library.find(kUndefined, undefined_tensor)) ||
      !library.find("_ZNK3c106IValue9isIntListEv", is_int_list) ||
      !library.find("_ZNK3c106IValue12isTensorListEv", is_tensor_list)) {
    return false;
  }
  geometry_offset = find_geometry();
  inputs_offset = geometry_offset ? find_inputs(library) : 0;
  return inputs_offset != 0;
}

Values inputs_of(const RecordFunction& function) {
  if (!inputs_offset) return {};
  const auto* words = reinterpret_cast<const uintptr_t*>(&function) + inputs_offset;
  return {reinterpret_cast<const Value*>(words[0]), words[1]};
}

std::optional<Tensor> tensor_at(const void* implementation) {
  if (!inputs_offset || !implementation || implementation == undefined_tensor) return std::nullopt;
  const Geometry& geometry = geometry_at(implementation, geometry_offset);
  const int64_t* sizes = geometry.sizes_and_strides.data();
  if (geometry.rank > Geometry::kInlineRank) sizes = reinterpret_cast<const int64_t*>(*sizes);
  const Tensor tensor{{sizes, geometry.rank},
                      sizes + std::max(geometry.rank, Geometry::kInlineRank),
                      geometry.scalar_type,
                      geometry.is_on_cpu(),
                      *static_cast<const void* const* const*>(implementation)};
  // A nested or symbolic tensor keeps its sizes elsewhere.
  if (product(tensor.sizes) != static_cast<uint64_t>(geometry.elements)) return std::nullopt;
  return tensor;
}

uint64_t bytes_among(Values inputs, size_t index) {
  const auto tensor = tensor_among(inputs, index);
  const bool repeats = tensor && index > 0 && inputs[index - 1].payload == inputs[index].payload;
  return tensor && !repeats ? tensor->bytes() : 0;
}

uint64_t bytes_from(Values inputs, size_t first) {
  uint64_t bytes = 0;
  for (size_t index = first; index < inputs.size(); ++index) bytes += bytes_among(inputs, index);
  return bytes;
}

Values ints_of(const Value& value) { return is_int_list(&value) ? elements_of(value) : Values{}; }

Values tensors_of(const Value& value) {
  return is_tensor_list(&value) ? elements_of(value) : Values{};
}

}  // namespace opstat::adapters::pytorch
