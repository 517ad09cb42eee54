// The fields of a block's items, once for both writing and reading. capture.proto is the format.
#pragma once

#include "profile/call.h"

namespace opstat::profile {

enum class Item : uint8_t {
  kContext = 0,
  kCall = 1,
  kPlainCalls = 2,
  kRemainder = 3,
  kSample = 4,
  kInferenceBegin = 5,
  kInferenceEnd = 6,
  kMarkerError = 7,
};

using Fractions = std::array<float, kMaxEvents>;

// What holds for the items that follow.
struct ItemContext {
  uint32_t tid = 0;
  LabelId phase = kNoLabel;
  InferenceId inference = 0;

  bool operator==(const ItemContext&) const = default;
};

// Differences are taken modulo 2^64, so that any two numbers have one.
constexpr uint64_t zigzag(uint64_t difference) {
  return (difference << 1) ^ (0 - (difference >> 63));
}
constexpr uint64_t unzigzag(uint64_t coded) { return (coded >> 1) ^ (0 - (coded & 1)); }

// A coder puts a field in its column by its type: 64 bits are a time, and fewer are layout.
void code_call(auto& coder, auto& call, auto& workers, auto& part) {
  coder.field(call.site.path);
  coder.field(call.site.op);
  coder.span(call.begin_ns, call.wall_ns, call.nested_wall_ns);
  coder.some(call.site.shape, call.self, call.nested, workers, call.partial, call.sampled,
             call.variance, call.waiting, call.spin_ns, call.recursed_wall_ns, call.recursed,
             call.scaled, call.skipped, call.missed, part);
}

void code_worker(auto& coder, auto& share) {
  coder.field(share.tid);
  coder.some(share.counts, share.waiting, share.variance);
}

void code_remainder(auto& coder, auto& rest) {
  coder.some(rest.outside_ops, rest.marker_overhead, rest.from_samples, rest.unattributed,
             rest.coverage.ns, rest.coverage.gaps, rest.coverage.missed_ns, rest.variance);
}

}  // namespace opstat::profile
