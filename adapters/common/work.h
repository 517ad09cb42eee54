// The least work of a call, as every adapter adds it up.
#pragma once

#include <opstat/adapter.h>

#include <optional>

#include "adapters/common/tensor.h"

namespace opstat::adapters {

using Work = opstat_least_work;
// Where in a Work some bytes go.
using BytesKind = uint64_t Work::*;

// For a data type as shapes name it. Wider integers have no roof, and stay unknown.
inline opstat_multiplies multiplies_of(std::string_view type) {
  if (type == "f64") return OPSTAT_MULTIPLIES_F64;
  if (type == "f32") return OPSTAT_MULTIPLIES_F32;
  if (type == "f16") return OPSTAT_MULTIPLIES_F16;
  if (type == "bf16") return OPSTAT_MULTIPLIES_BF16;
  if (type == "i8" || type == "u8" || type == "s8") return OPSTAT_MULTIPLIES_INT8;
  return OPSTAT_MULTIPLIES_UNKNOWN;
}

// Whether a list of words, with a space after each but the last, has this one.
inline bool is_among(std::string_view word, std::string_view words) {
  for (size_t at = 0; !word.empty() && (at = words.find(word, at)) != std::string_view::npos;
       ++at) {
    const size_t end = at + word.size();
    if ((at == 0 || words[at - 1] == ' ') && (end == words.size() || words[end] == ' '))
      return true;
  }
  return false;
}

// The work must follow from the op and the shape alone.
inline opstat_op with_work(opstat_op op, const Text<>& shape, const std::optional<Work>& work) {
  const opstat_op shaped = shape.empty() ? op : opstat_shaped(op, shape.c_str());
  if (work && shaped != op) opstat_set_work(shaped, &*work);
  return shaped;
}

}  // namespace opstat::adapters
