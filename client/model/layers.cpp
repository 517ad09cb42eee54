#include "client/model/layers.h"

#include <algorithm>
#include <map>
#include <set>

#include "client/model/op_path.h"
#include "client/model/stated_work.h"
#include "profile/aggregate/shape_range.h"

namespace opstat::client {
namespace {

using Sources = std::vector<const v1::Row*>;

constexpr uint32_t kNoLayer = ~0U;

struct Layer {
  const v1::Row* own = nullptr;
  std::map<uint32_t, Sources> kernels;  // by the outermost kernel, each with the rows inside it
  bool holds_layers = false;
  bool nested = false;
};

bool is_kernel(const v1::Process& process, uint32_t op) {
  return op_at(process, op).role() == v1::Op::ROLE_KERNEL;
}

// For a row whose work was summed from its kernels'.
void finish_work(ReportRow& row) {
  row.work.wall_ns = row.total_ns;
  if (!row.work.has_stated) row.work.has_unstated = row.calls > 0;
}

class LayerFolder {
 public:
  LayerFolder(const v1::Process& process, v1::Stage stage)
      : process_(process), stated_(process, stage) {
    for (const v1::Row& source : process.rows()) {
      if (source.stage() != stage) continue;
      if (source.breakdown() == v1::BREAKDOWN_PATH) add_path(source);
      if (source.breakdown() == v1::BREAKDOWN_OP && !is_kernel(process, source.op()))
        layers_[source.op()].own = &source;
    }
  }

  std::vector<ReportRow> rows() const {
    std::vector<ReportRow> all;
    all.reserve(layers_.size());
    for (const auto& [op, layer] : layers_) {
      std::vector<ReportRow> kernels;
      for (const auto& [kernel, sources] : layer.kernels)
        kernels.push_back(row_of(op, kernel, sources));
      if (layer.own && !layer.holds_layers && (layer.nested || kernels.size() == 1) &&
          op_at(process_, op).role() != v1::Op::ROLE_OPAQUE) {
        all.push_back(merged(*layer.own, kernels));
        continue;
      }
      if (layer.own) all.emplace_back(process_, *layer.own);
      for (ReportRow& kernel : kernels) finish_work(all.emplace_back(std::move(kernel)));
    }
    return all;
  }

 private:
  void add_path(const v1::Row& source) {
    uint32_t layer = kNoLayer;
    uint32_t outermost = source.op();
    for (auto op = source.path().rbegin(); op != source.path().rend() && layer == kNoLayer; ++op) {
      (is_kernel(process_, *op) ? outermost : layer) = *op;
    }
    if (is_kernel(process_, source.op())) {
      layers_[layer].kernels[outermost].push_back(&source);
      if (covers_nested_ops(source)) paths_with_work_.insert(op_path_of(source));
      if (source.work().flops() > 0) paths_with_flops_.insert(op_path_of(source));
    } else if (layer != kNoLayer) {
      layers_[layer].holds_layers = layers_[source.op()].nested = true;
    }
  }

  // A wrapper and the kernel that it calls state the same work.
  bool is_inside_work(const v1::Row& source) const {
    OpPath path(source.path().begin(), source.path().end());
    while (!path.empty() && !paths_with_work_.contains(path)) path.pop_back();
    return !path.empty();
  }

  // A wrapper may state no work for some of its forms, and leave that to the kernel that it calls.
  // Nested work without FLOPs proves no wrapper, since any kernel may allocate or copy.
  bool leaves_work_to_nested(const v1::Row& source) const {
    const OpPath path = op_path_of(source);
    const auto next = paths_with_flops_.upper_bound(path);
    return !source.has_work() && next != paths_with_flops_.end() && is_within(*next, path);
  }

  ReportRow row_of(uint32_t layer, uint32_t kernel, const Sources& sources) const {
    const bool nameless = layer == kNoLayer || op_at(process_, layer).role() == v1::Op::ROLE_OPAQUE;
    ReportRow row(process_, op_at(process_, nameless ? kernel : layer).name());
    row.op = &op_at(process_, kernel);
    row.type = row.op->type();
    profile::ShapeRange shapes;
    size_t outermost_sources = 0;
    for (const v1::Row* source : sources) {
      ReportRow part(process_, *source);
      if (is_inside_kernel(process_, *source)) {
        part.calls = part.estimated_calls = 0;
      } else {
        shapes.merge(profile::ShapeRange(source->shape()));
        row.source = ++outermost_sources == 1 ? source : nullptr;
      }
      row.add(part);
      if (!stated_.is_taken_for_view(source->op()) && !is_inside_work(*source) &&
          !leaves_work_to_nested(*source))
        row.work.add(part.work);
    }
    row.shape = shapes.text();
    return row;
  }

  // It takes the type of its only kernel, or of the only one that does arithmetic.
  ReportRow merged(const v1::Row& own, const std::vector<ReportRow>& kernels) const {
    ReportRow row(process_, own);
    const auto working = std::count_if(kernels.begin(), kernels.end(), [](const ReportRow& kernel) {
      return kernel.work.flops > 0;
    });
    if (!own.has_work()) row.work.has_unstated = false;
    for (const ReportRow& kernel : kernels) {
      row.add(kernel);
      if (!own.has_work()) row.work.add(kernel.work);
      if (kernels.size() > 1 && !(working == 1 && kernel.work.flops > 0)) continue;
      row.type = kernel.type;
      if (row.shape.empty()) row.shape = kernel.shape;
    }
    row.calls = own.calls();
    row.estimated_calls = own.estimated_calls();
    finish_work(row);
    return row;
  }

  const v1::Process& process_;
  StatedWork stated_;
  std::map<uint32_t, Layer> layers_;
  std::set<OpPath> paths_with_work_;  // of kernels, and not of views
  std::set<OpPath> paths_with_flops_;
};

}  // namespace

std::vector<ReportRow> fold_into_layers(const v1::Process& process, v1::Stage stage) {
  return LayerFolder(process, stage).rows();
}

bool is_inside_kernel(const v1::Process& process, const v1::Row& row) {
  return !row.path().empty() && is_kernel(process, *row.path().rbegin()) &&
         is_kernel(process, row.op());
}

}  // namespace opstat::client
