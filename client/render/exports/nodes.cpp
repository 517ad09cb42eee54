#include "client/render/exports/nodes.h"

#include <set>

namespace opstat::client {

std::vector<TracedCall> nodes_among(const Trace& trace, const std::vector<size_t>& calls) {
  const auto role_of = [&](size_t index) { return trace.op_of(trace.calls[index]).role; };
  std::set<size_t> hold_layers;
  for (const size_t index : calls) {
    if (role_of(index) != profile::Role::kKernel) hold_layers.insert(trace.calls[index].parent);
  }
  const auto takes_in_kernels = [&](size_t index) {
    return role_of(index) == profile::Role::kKernel ||
           (role_of(index) == profile::Role::kLayer && !hold_layers.contains(index) &&
            trace.calls[index].parent != TracedCall::kNone);
  };

  std::vector<TracedCall> nodes;
  std::map<size_t, size_t> node_of;
  for (const size_t index : calls) {
    const TracedCall& call = trace.calls[index];
    if (role_of(index) != profile::Role::kKernel || !node_of.contains(call.parent) ||
        !takes_in_kernels(call.parent)) {
      node_of[index] = nodes.size();
      nodes.push_back(call);
      continue;
    }
    TracedCall& node = nodes[node_of[index] = node_of.at(call.parent)];
    node.self_ns += call.self_ns;
    for (size_t event = 0; event < call.counts.size(); ++event) {
      node.counts[event].self += call.counts[event].self;
      node.counts[event].quality = weaker(node.counts[event].quality, call.counts[event].quality);
    }
  }
  return nodes;
}

}  // namespace opstat::client
