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

// Whether a row of a tree is a kernel's inner part.
bool is_inside_kernel(const v1::Process& process, const v1::Row& row);

}  // namespace opstat::client
