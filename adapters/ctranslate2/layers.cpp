#include "adapters/ctranslate2/layers.h"

#include "adapters/common/memo.h"
#include "adapters/common/text.h"

namespace opstat::adapters::ctranslate2 {
namespace {

// Most destructors are inlined, so no layer is ever removed. A new one takes the place of the
// oldest in its set instead, and a layer that is still in use is then named by its class.
struct Entry {
  std::atomic<uint64_t> key;
  std::atomic<opstat_op> op;
  std::atomic<Model*> model;
};
struct Set {
  std::array<Entry, 16> entries;
  std::atomic<size_t> added;
};
std::array<Set, 4096> sets;

uint64_t key_of(const void* object, const char* type) {
  return Hash().number(reinterpret_cast<uintptr_t>(object)).text(type).value();
}

Entry* entry_of(uint64_t key) {
  auto& entries = sets[key % sets.size()].entries;
  auto* found = std::ranges::find_if(entries, [&](const Entry& each) { return each.key == key; });
  return found == entries.end() ? nullptr : found;
}

// The replicas of a model share one object.
Model& model_of(const void* object) {
  const uint64_t identity = key_of(object, "CTranslate2");
  Model* known = find_model(identity);
  return known ? *known : claim_model(identity, "model");
}

// Reports would take linear_0 and linear_1 for copies of one layer, as layer_0 and layer_1 are.
Text<> name_of(const Model& model, std::string_view path) {
  const auto [module, number] = split_at(path, "/linear_");
  return number.empty() ? Text<>(model.prefix, path)
                        : Text<>(model.prefix, module, "/linear", number);
}

}  // namespace

opstat_op add_layer(const void* object, const char* type, const void* model, const char* path) {
  const uint64_t key = key_of(object, type);
  Set& set = sets[key % sets.size()];
  Entry* entry = entry_of(key);
  if (!entry) entry = &set.entries[set.added++ % set.entries.size()];
  Model& its = model_of(model);
  const opstat_op op = opstat_define(name_of(its, path).c_str(), type);
  entry->key = 0;
  entry->op = op;
  entry->model = &its;
  entry->key = key;
  return op;
}

Layer find_layer(const void* object, const char* type) {
  const uint64_t key = key_of(object, type);
  const Entry* entry = entry_of(key);
  if (!entry) return {};
  const Layer layer{entry->op, entry->model};
  return entry->key == key ? layer : Layer{};
}

}  // namespace opstat::adapters::ctranslate2
