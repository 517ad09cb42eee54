// A kernel is an op that says how a layer is done, as aten::conv2d does for layer4.1.conv2. This
// folds the kernels into the layers around them, so that a report has a row for each part of the
// model.
#pragma once

#include "client/model/report_row.h"

namespace opstat::client {

// One row for each layer, with the kernels that ran in it. A layer that holds other layers, and an
// outermost one that runs several kernels, has a row for each kernel besides. Their counts add up
// to those of the stage's ops.
std::vector<ReportRow> fold_into_layers(const v1::Process& process, v1::Stage stage);

// Of so many nested ops, the outermost first, the one that the table of layers names the innermost
// after. `role_of` takes an index.
size_t layer_among(size_t ops, const auto& role_of) {
  size_t inside = ops;  // the index after the innermost op that is no kernel
  while (inside > 0 && role_of(inside - 1) == v1::Op::ROLE_KERNEL) --inside;
  const bool is_nameless =
      inside == 0 || (inside < ops && role_of(inside - 1) == v1::Op::ROLE_OPAQUE);
  return is_nameless ? inside : inside - 1;
}

// Whether a row of a tree is a kernel's inner part.
bool is_inside_kernel(const v1::Process& process, const v1::Row& row);

}  // namespace opstat::client
