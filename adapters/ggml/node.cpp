#include "adapters/ggml/node.h"

#include <opstat/adapter.h>

#include "adapters/common/memo.h"
#include "adapters/ggml/work.h"
#include "adapters/pools/known.h"

namespace opstat::adapters::ggml {
namespace {

const char* (*op_name)(const Tensor*);
const char* (*type_name)(int);
Memo memo;
bool uses_openmp = false;

// "blk.7.ffn_up.weight" is the ffn_up of layer 7.
struct Weight {
  explicit Weight(const Tensor& node) {
    for (const Tensor* source : node.sources) {
      if (!tensor && source && std::string_view(source->name).ends_with(".weight")) tensor = source;
    }
    if (!tensor) return;
    part = tensor->name;
    part.remove_suffix(std::strlen(".weight"));
    if (part.starts_with("blk.")) std::tie(layer, part) = split_at(split_at(part, ".").second, ".");
  }

  const Tensor* tensor = nullptr;
  std::string_view layer;
  std::string_view part;
};

// llama.cpp calls a node of layer 7 "ffn_up-7", and a cache "cache_k_l7 (view)".
std::string_view layer_in(std::string_view name) {
  name = split_at(name, " ").first;
  const size_t last = name.find_last_not_of("0123456789");
  const bool numbered =
      last != std::string_view::npos &&
      (name[last] == '-' || std::string_view(name.data(), last + 1).ends_with("_l"));
  name.remove_prefix(numbered ? last + 1 : name.size());
  return name;
}

opstat_op define(const Tensor& node, const Tensor* fused, const Model* model,
                 const Unmasked* seen) {
  const std::string_view kind = op_name(&node);
  const Weight weight(node);
  Text<> type(fused ? op_name(fused) : "", fused ? "+" : "", kind);
  if (weight.tensor && kind.starts_with("MUL_MAT")) type.add(" ", weight.part);
  const opstat_op op =
      opstat_define(Text<>(model ? model->prefix : "", node.name).c_str(), type.c_str());
  if (uses_openmp) opstat_set_marked_pool(op);

  const std::string_view layer = weight.layer.empty() ? layer_in(node.name) : weight.layer;
  if (!layer.empty()) opstat_detail(op, "Layer", Text<>(layer).c_str());
  if (fused) opstat_detail(op, "Fused with", fused->name);
  if (weight.tensor) {
    opstat_detail(op, "Weight", weight.tensor->name);
    opstat_detail(op, "Weight type", type_name(weight.tensor->type));
  }

  Text<> shape;
  for (const Tensor* source : node.sources) {
    if (!source) continue;
    // ggml does not know a rank. At least two, so that one token has the form of many.
    size_t rank = std::size(source->sizes);
    while (rank > 2 && source->sizes[rank - 1] == 1) --rank;
    add_sizes(shape, type_name(source->type), Sizes(source->sizes, rank));
  }
  if (seen) add_sizes(shape, "unmasked=", std::array{seen->keys, seen->pairs});
  return with_work(op, shape, work_of(node, kind, fused, seen));
}

}  // namespace

bool learn_tensors(const Module& module) {
  decltype(op_name) its_op_name = nullptr;
  const char* (*name_of)(const Tensor*) = nullptr;
  const Tensor probe{};
  if (!module.find("ggml_op_desc", its_op_name)) return false;
  if (op_name) return its_op_name == op_name;
  if (!module.find("ggml_get_name", name_of) || name_of(&probe) != probe.name ||
      !module.find("ggml_type_name", type_name) || !learn_sizes(module)) {
    return false;
  }
  op_name = its_op_name;
  if (const auto base = Module::at(reinterpret_cast<void*>(op_name))) base->keep_loaded();
  return true;
}

void learn_pools(const Module& module) {
  if (module.is_called("libggml-cpu")) uses_openmp = starts_openmp_regions(module);
}

opstat_op op_of(const Tensor& node, const Tensor* fused, const Model* model, Masks& masks) {
  Hash hash;
  hash.text(node.name).number(reinterpret_cast<uintptr_t>(op_name(&node)));
  hash.number(reinterpret_cast<uintptr_t>(model) + (fused != nullptr));
  for (const Tensor* source : node.sources) {
    if (!source) continue;
    hash.number(source->type);
    for (const int64_t size : source->sizes) hash.number(size);
  }
  if (node.sources[0]) hash.text(node.sources[0]->name);  // a matmul's type is its weight's name
  const Tensor* mask = node.sources[3];
  const Unmasked* seen = nullptr;
  if (mask && mask->type == kF16 && mask->data &&
      std::strcmp(op_name(&node), "FLASH_ATTN_EXT") == 0) {
    seen = &masks.unmasked(*mask, node.sources[0]->sizes[1]);
    hash.number(seen->keys).number(seen->pairs);
  }
  return memo.find(hash, [&] { return define(node, fused, model, seen); });
}

bool is_view(const Tensor& node) {
  const std::string_view kind = op_name(&node);
  return kind == "NONE" || kind == "VIEW" || kind == "RESHAPE" || kind == "PERMUTE" ||
         kind == "TRANSPOSE";
}

}  // namespace opstat::adapters::ggml
