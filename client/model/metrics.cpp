#include "client/model/metrics.h"

#include <algorithm>
#include <array>

#include "client/model/quantity_text.h"
#include "client/model/top_down.h"
#include "os/text.h"

namespace opstat::client {
namespace {

using Inputs = const MetricInputs&;
using enum Metric::Unit;
using enum Metric::Priority;
using enum Metric::Better;

// A rate of exact counts is left as it is: two events need not count the same accesses.
Quantity rate_of(const Quantity& misses, const Quantity& tries) {
  const Quantity rate = misses / tries;
  return rate.is_estimate() ? as_share(rate) : rate;
}

// CSV has its columns in this order, so a new metric goes last.
constexpr std::array kMetrics{
    Metric{"ipc", "IPC", kNumber, kHigh, kHigher, "cycles,instructions",
           [](Inputs in) { return in.count("instructions") / in.count("cycles"); }},
    Metric{"mpki", "MPKI", kNumber, kHigh, kLower, "instructions,cache-misses",
           [](Inputs in) { return 1000 * in.misses() / in.count("instructions"); }},
    Metric{
        "miss_rate", "MISS%", kShare, kLow, kLower, "cache-references,cache-misses",
        [](Inputs in) { return rate_of(in.count("cache-misses"), in.count("cache-references")); }},
    Metric{"branch_miss_rate", "BR-MISS%", kShare, kHigh, kLower, "branches,branch-misses",
           [](Inputs in) { return rate_of(in.count("branch-misses"), in.count("branches")); }},
    Metric{"retiring", "RETIRE%", kShare, kHigh, kHigher, "topdown",
           [](Inputs in) { return top_down_shares(in).retiring; }},
    Metric{"bad_speculation", "BADSPEC%", kShare, kHigh, kLower, "topdown",
           [](Inputs in) { return top_down_shares(in).bad_speculation; }},
    Metric{"frontend_bound", "FRONT%", kShare, kHigh, kLower, "topdown",
           [](Inputs in) { return top_down_shares(in).frontend_bound; }},
    Metric{"backend_bound", "BACK%", kShare, kHigh, kLower, "topdown",
           [](Inputs in) { return top_down_shares(in).backend_bound; }},
    Metric{"gflops", "GFLOP/s", kNumber, kLow, kHigher, "",
           [](Inputs in) { return in.per_ns(in.flops()); }},
    Metric{"gbps", "GB/s", kNumber, kLow, kHigher, "",
           [](Inputs in) { return in.per_ns(in.bytes()); }},
    Metric{"flops_per_byte", "FLOP/B", kNumber, kLow, kHigher, "",
           [](Inputs in) { return in.work.is_known() ? in.flops() / in.bytes() : Quantity{}; }},
    Metric{"traffic", "TRAFFIC", kNumber, kHigh, kLower, "dram-bytes",
           [](Inputs in) {
             return in.work.is_known() ? in.count("dram-bytes") / in.bytes() : Quantity{};
           }},
};

}  // namespace

std::string Metric::text_of(const Quantity& value, int decimals) const {
  return ratio_text((unit == Unit::kShare ? 100 : 1) * value, decimals);
}

std::span<const Metric> all_metrics() { return kMetrics; }

const Metric* find_metric(std::string_view key) {
  const std::string wanted = os::lower_case(os::trim(key));
  const auto* const found =
      std::ranges::find_if(kMetrics, [&](const Metric& each) { return each.key == wanted; });
  return found == kMetrics.end() ? nullptr : found;
}

}  // namespace opstat::client
