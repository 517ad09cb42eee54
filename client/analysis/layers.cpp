#include "client/analysis/layers.h"

#include <algorithm>
#include <map>
#include <set>

#include "profile/shape_range.h"

namespace opstat::client {
namespace {

using Rows = std::vector<const v1::Row*>;

constexpr uint32_t kNoLayer = ~0U;

struct Layer {
  const v1::Row* own = nullptr;
  std::map<uint32_t, Rows> kernels;  // by the outermost kernel, each with the rows inside it
  bool holds_layers = false;
  bool nested = false;
};

bool is_kernel(const v1::Process& process, uint32_t op) {
  return op_at(process, op).role() == v1::Op::ROLE_KERNEL;
}

void add_work(Line& line, uint64_t flops, uint64_t bytes) {
  const profile::Work so_far = line.work.value_or(profile::Work{});
  line.work = {so_far.flops + flops, so_far.bytes + bytes};
}

class Folder {
 public:
  Folder(const v1::Process& process, v1::Stage stage) : process_(process) {
    for (const v1::Row& row : process.rows()) {
      if (row.stage() != stage) continue;
      if (row.breakdown() == v1::BREAKDOWN_PATH) place(row);
      if (row.breakdown() == v1::BREAKDOWN_OP && !is_kernel(process, row.op()))
        layers_[row.op()].own = &row;
    }
  }

  std::vector<Line> lines() const {
    std::vector<Line> all;
    for (const auto& [op, layer] : layers_) {
      std::vector<Line> kernels;
      for (const auto& [kernel, rows] : layer.kernels) kernels.push_back(line_of(op, kernel, rows));
      if (layer.own && !layer.holds_layers && (layer.nested || kernels.size() == 1) &&
          op_at(process_, op).role() != v1::Op::ROLE_OPAQUE) {
        all.push_back(merged(*layer.own, kernels));
        continue;
      }
      if (layer.own) all.emplace_back(process_, *layer.own);
      all.insert(all.end(), kernels.begin(), kernels.end());
    }
    return all;
  }

 private:
  void place(const v1::Row& row) {
    uint32_t layer = kNoLayer;
    uint32_t outermost = row.op();
    for (auto op = row.path().rbegin(); op != row.path().rend() && layer == kNoLayer; ++op) {
      (is_kernel(process_, *op) ? outermost : layer) = *op;
    }
    if (is_kernel(process_, row.op())) {
      layers_[layer].kernels[outermost].push_back(&row);
      std::vector<uint32_t> path(row.path().begin(), row.path().end());
      path.push_back(row.op());
      if (row.has_work()) paths_with_work_.insert(std::move(path));
    } else if (layer != kNoLayer) {
      layers_[layer].holds_layers = layers_[row.op()].nested = true;
    }
  }

  // A wrapper and the kernel that it calls state the same work.
  bool is_inside_work(const v1::Row& row) const {
    std::vector<uint32_t> path(row.path().begin(), row.path().end());
    while (!path.empty() && !paths_with_work_.contains(path)) path.pop_back();
    return !path.empty();
  }

  Line line_of(uint32_t layer, uint32_t kernel, const Rows& rows) const {
    const bool nameless = layer == kNoLayer || op_at(process_, layer).role() == v1::Op::ROLE_OPAQUE;
    Line line(process_, op_at(process_, nameless ? kernel : layer).name());
    line.op = &op_at(process_, kernel);
    line.type = line.op->type();
    profile::ShapeRange shapes;
    size_t outermost_rows = 0;
    for (const v1::Row* row : rows) {
      Line part(process_, *row);
      if (is_inside_kernel(process_, *row)) {
        part.calls = 0;
      } else {
        shapes.merge(profile::ShapeRange(row->shape()));
        line.row = ++outermost_rows == 1 ? row : nullptr;
      }
      line.add(part);
      if (row->has_work() && !is_inside_work(*row))
        add_work(line, row->work().flops(), row->work().bytes());
    }
    line.shape = shapes.text();
    return line;
  }

  // It takes the type of its only kernel, or of the only one that does arithmetic.
  Line merged(const v1::Row& own, const std::vector<Line>& kernels) const {
    Line line(process_, own);
    const auto working = std::count_if(kernels.begin(), kernels.end(),
                                       [](const Line& kernel) { return kernel.work.has_value(); });
    for (const Line& kernel : kernels) {
      line.add(kernel);
      if (kernel.work && !own.has_work()) add_work(line, kernel.work->flops, kernel.work->bytes);
      if (kernels.size() > 1 && !(working == 1 && kernel.work)) continue;
      line.type = kernel.type;
      if (line.shape.empty()) line.shape = kernel.shape;
    }
    line.calls = own.calls();
    return line;
  }

  const v1::Process& process_;
  std::map<uint32_t, Layer> layers_;
  std::set<std::vector<uint32_t>> paths_with_work_;  // of kernels
};

}  // namespace

std::vector<Line> fold_into_layers(const v1::Process& process, v1::Stage stage) {
  return Folder(process, stage).lines();
}

bool is_inside_kernel(const v1::Process& process, const v1::Row& row) {
  return !row.path().empty() && is_kernel(process, *row.path().rbegin()) &&
         is_kernel(process, row.op());
}

}  // namespace opstat::client
