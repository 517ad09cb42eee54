#include "adapters/common/models.h"

#include <cstring>

#include "adapters/common/text.h"

namespace opstat::adapters {
namespace {

constexpr size_t kMostModels = 256;

std::array<Model, kMostModels> models;
std::atomic<size_t> claimed = 0;
Model others{.prefix = "(other models)/"};

uint64_t identity_of(const Model& model) {
  return __atomic_load_n(&model.identity, __ATOMIC_ACQUIRE);
}
size_t count() { return std::min(claimed.load(), kMostModels); }

}  // namespace

Model* find_model(uint64_t identity) {
  for (size_t index = 0; index < count(); ++index) {
    if (identity_of(models[index]) == identity) return &models[index];
  }
  return nullptr;
}

Model& claim_model(uint64_t identity, std::string_view name) {
  for (size_t index = 0; index < count(); ++index) {
    if (identity_of(models[index]) == identity && !models[index].in_use.exchange(true))
      return models[index];
  }
  const size_t index = claimed++;
  if (index >= kMostModels) return others;
  Model& model = models[index];
  model.in_use = true;
  if (index > 0) {
    const Text<sizeof model.prefix> prefix(Text<80>(name).c_str(), "#", index + 1, "/");
    std::memcpy(model.prefix, prefix.c_str(), std::strlen(prefix.c_str()));
  }
  // Release: pairs with identity_of, by which other threads find the prefix.
  __atomic_store_n(&model.identity, identity, __ATOMIC_RELEASE);
  return model;
}

}  // namespace opstat::adapters
