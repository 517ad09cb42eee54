// The op of each of CTranslate2's layer objects, from the path that its constructor was given.
#pragma once

#include <opstat/opstat.h>

#include "adapters/common/models.h"

namespace opstat::adapters::ctranslate2 {

struct Layer {
  opstat_op op = 0;
  Model* model = nullptr;
};

// `type` is the name of its class. It replaces an earlier layer of that class at that address.
opstat_op add_layer(const void* object, const char* type, const void* model, const char* path);

// With an op of 0 if the layer is unknown.
Layer find_layer(const void* object, const char* type);

}  // namespace opstat::adapters::ctranslate2
