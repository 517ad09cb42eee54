// Folds kernels into the layers around them.
#pragma once

#include "client/analysis/line.h"

namespace opstat::client {

// One line for each layer, with the kernels that ran in it. A layer that holds other layers, and an
// outermost one that runs several kernels, has a line for each kernel besides. Their counts add up
// to those of the stage's ops.
std::vector<Line> fold_into_layers(const v1::Process& process, v1::Stage stage);

// Whether a row of a tree is a kernel's inner part.
bool is_inside_kernel(const v1::Process& process, const v1::Row& row);

}  // namespace opstat::client
