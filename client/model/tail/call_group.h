// Some calls of one op, each with what is nested in it.
#pragma once

#include "client/model/single_calls.h"

namespace opstat::client {

// Its numbers are fractions where it has a share of another group.
struct CallGroup {
  // Of the calls that have it whole.
  struct Total {
    std::optional<double> mean() const {
      return calls > 0 ? std::optional(sum / calls) : std::nullopt;
    }
    void add(const Total& other, double share) {
      sum += share * other.sum;
      calls += share * other.calls;
      quality = weaker(quality, other.quality);
    }

    double sum = 0;
    double calls = 0;
    CallQuality quality = CallQuality::kExact;
  };

  double mean_wall_ns() const { return wall_ns / calls; }
  // Their sum, as if they were one call. It lacks what some of them lack.
  CallGroup as_one() const {
    CallGroup one = *this;
    one.calls = 1;
    one.off_cpu_ns.calls = off_cpu_ns.calls == calls;
    for (Total& total : one.counts) total.calls = total.calls == calls;
    return one;
  }
  void add(const CallGroup& other, double share) {
    if (share * other.calls > calls) shape = other.shape;
    calls += share * other.calls;
    wall_ns += share * other.wall_ns;
    off_cpu_ns.add(other.off_cpu_ns, share);
    counts.resize(other.counts.size());
    for (size_t slot = 0; slot < counts.size(); ++slot) counts[slot].add(other.counts[slot], share);
  }

  double calls = 0;
  double wall_ns = 0;
  Total off_cpu_ns;
  std::vector<Total> counts;  // by the capture's slots, without waiting
  profile::LabelId shape = profile::kNoLabel;
};

}  // namespace opstat::client
