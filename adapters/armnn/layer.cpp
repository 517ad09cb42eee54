#include "adapters/armnn/layer.h"

#include <functional>

#include "adapters/common/tensor.h"

namespace opstat::adapters::armnn {
namespace {

// The start of armnn::TensorInfo, as in the public headers.
struct TensorInfo {
  uint32_t sizes[5];
  bool is_known[5];
  uint32_t rank;
  int dimensionality;
  uint32_t type;
};

struct CpuTensorHandle {
  const void* functions;
  TensorInfo info;
};

struct DataType {
  const char* name;
  uint64_t bytes;
};
constexpr DataType kDataTypes[] = {{"f16", 2},  {"f32", 4},      {"qu8", 1},     {"i32", 4},
                                   {"bool", 1}, {"QSymmS16", 2}, {"QSymmS8", 1}, {"QSymmS8", 1},
                                   {"qi8", 1},  {"bf16", 2}};

// Places in the tables of virtual functions of IConnectableLayer, IInputSlot and IOutputSlot.
constexpr size_t kGetName = 0;
constexpr size_t kGetNumInputSlots = 1;
constexpr size_t kGetNumOutputSlots = 2;
constexpr size_t kGetInputSlot = 3;
constexpr size_t kGetOutputSlot = 5;
constexpr size_t kGetConnection = 0;
constexpr size_t kGetTensorInfo = 4;
// These two are in no public header, so they are searched for.
size_t serialize_parameters;
size_t get_constant_tensors;
void (*operator_delete)(void*);

// A concatenation may have hundreds, and an op has room for 64 details.
constexpr unsigned kMostTensors = 8;
constexpr unsigned kMostParameters = 32;

// A std::vector of references to unique_ptrs. With a destructor it is returned as that is.
struct ConstantTensors {
  ~ConstantTensors() { operator_delete(begin); }

  const CpuTensorHandle* const** begin;
  const CpuTensorHandle* const** end;
  const void* end_of_storage;
};

void* const* functions_of(const void* object) { return *static_cast<void* const* const*>(object); }

template <typename Result, typename... Arguments>
Result call(const void* object, size_t slot, Arguments... arguments) {
  return reinterpret_cast<Result (*)(const void*, Arguments...)>(functions_of(object)[slot])(
      object, arguments...);
}

// Of std::function, only calling an empty one needs libstdc++.
template <typename Visit>
void for_each_parameter(const void* layer, Visit visit) {
  std::function<void(const String&, const String&)> function =
      [&](const String& key, const String& value) { visit(key.view(), value.view()); };
  call<void>(layer, serialize_parameters, &function);
}

const TensorInfo* input_of(const void* layer, unsigned index) {
  const void* source =
      call<const void*>(call<const void*>(layer, kGetInputSlot, index), kGetConnection);
  return source ? call<const TensorInfo*>(source, kGetTensorInfo) : nullptr;
}

const TensorInfo* output_of(const void* layer, unsigned index) {
  return call<const TensorInfo*>(call<const void*>(layer, kGetOutputSlot, index), kGetTensorInfo);
}

// A copy of a TensorInfo, which may be missing.
class Tensor {
 public:
  explicit Tensor(const TensorInfo* info) {
    if (!info || info->rank > sizes_.size() || info->type >= std::size(kDataTypes)) return;
    rank_ = info->rank;
    std::copy_n(info->sizes, rank_, sizes_.begin());
    type_ = &kDataTypes[info->type];
  }

  Sizes sizes() const { return {sizes_.data(), rank_}; }

  // Returns its bytes.
  uint64_t add_to(opstat_op op, const char* key) const {
    if (!type_) return 0;
    Text<> text;
    add_sizes(text, type_->name, sizes());
    opstat_detail(op, key, text.c_str());
    return product(sizes()) * type_->bytes;
  }

 private:
  std::array<int64_t, 5> sizes_{};
  size_t rank_ = 0;
  const DataType* type_ = nullptr;
};

// Weights are [O,I,H,W] or [O,H,W,I], and a depthwise convolution's [M,I,H,W].
uint64_t flops_of(std::string_view type, Sizes weights, Sizes output) {
  if (type == "Convolution2d" && weights.size() == 4)
    return 2 * product(output) * product(weights.subspan(1));
  if (type == "DepthwiseConvolution2d" && weights.size() == 4)
    return 2 * product(output) * product(weights.subspan(2));
  if (type == "FullyConnected" && output.size() == 2)
    return 2 * product(output.first(1)) * product(weights);
  return 0;
}

bool find_slot(const Module& library, const char* name, size_t& slot) {
  constexpr size_t kHead = 2;  // the offset to the top, and the type
  constexpr size_t kMostSlots = 32;
  void* const* table = nullptr;
  const void* function = library.symbol(name);
  if (!function || !library.find("_ZTVN5armnn5LayerE", table)) return false;
  for (slot = 0; slot < kMostSlots; ++slot) {
    if (table[kHead + slot] == function) return true;
  }
  return false;
}

}  // namespace

bool learn_layers(const Module& library) {
  return library.find("_ZdlPv", operator_delete) &&
         find_slot(library, "_ZN5armnn5Layer23GetConstantTensorsByRefEv", get_constant_tensors) &&
         find_slot(library,
                   "_ZNK5armnn5Layer24SerializeLayerParametersERSt8functionIFvRKNSt7__cxx1112basic_"
                   "stringIcSt11char_traitsIcESaIcEEES9_EE",
                   serialize_parameters);
}

const char* Layer::name() const { return call<const char*>(layer_, kGetName); }

Layer::Kind Layer::kind() const {
  Kind kind{Text<64>(), Text<64>()};
  for_each_parameter(layer_, [&](std::string_view key, std::string_view value) {
    if (key == "LayerType") kind.type.add(value);
    if (key == "BackendID") kind.backend.add(value);
  });
  return kind;
}

void Layer::add_to(Hash& identity) const {
  for_each_parameter(layer_,
                     [&](std::string_view, std::string_view value) { identity.text(value); });
  for (unsigned index = 0; index < call<unsigned>(layer_, kGetNumOutputSlots); ++index) {
    const TensorInfo* info = output_of(layer_, index);
    const Tensor output(info);
    identity.number(info->type);
    for (const int64_t size : output.sizes()) identity.number(size);
  }
}

void Layer::describe(opstat_op op, std::string_view type) const {
  const auto count = [&](size_t slot) {
    return std::min(call<unsigned>(layer_, slot), kMostTensors);
  };
  uint64_t bytes = 0;
  for (unsigned index = 0; index < count(kGetNumInputSlots); ++index)
    bytes += Tensor(input_of(layer_, index)).add_to(op, Text<16>("Input ", index).c_str());
  for (unsigned index = 0; index < count(kGetNumOutputSlots); ++index)
    bytes += Tensor(output_of(layer_, index)).add_to(op, Text<16>("Output ", index).c_str());

  if (type.ends_with("Convolution2d") || type == "FullyConnected") {
    const auto constants = call<ConstantTensors>(layer_, get_constant_tensors);
    const auto constant = [&](ptrdiff_t index) {
      const bool has = index < constants.end - constants.begin && *constants.begin[index];
      return Tensor(has ? &(*constants.begin[index])->info : nullptr);
    };
    const Tensor weights = constant(0);
    const Tensor output(output_of(layer_, 0));
    bytes += weights.add_to(op, "Weights 0");
    bytes += constant(1).add_to(op, "Bias 0");
    if (const uint64_t flops = flops_of(type, weights.sizes(), output.sizes()))
      opstat_work(op, flops, bytes);
  }

  unsigned parameters = 0;
  for_each_parameter(layer_, [&](std::string_view key, std::string_view value) {
    if (key != "LayerName" && key != "LayerType" && parameters++ < kMostParameters)
      opstat_detail(op, Text<64>(key).c_str(), Text<>(value).c_str());
  });
}

}  // namespace opstat::adapters::armnn
