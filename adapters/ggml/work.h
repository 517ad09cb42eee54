// The least work of a ggml node.
#pragma once

#include "adapters/common/work.h"
#include "adapters/ggml/node.h"

namespace opstat::adapters::ggml {

// False if the module's ggml cannot tell the sizes of its types.
bool learn_sizes(const Module& module);

// `seen` is that of a FLASH_ATTN_EXT with a mask, and otherwise null.
std::optional<Work> work_of(const Tensor& node, std::string_view kind, const Tensor* fused,
                            const Unmasked* seen);

}  // namespace opstat::adapters::ggml
