// How far two sets of runs differ, and how much of that chance could be.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace opstat::client {

struct Change {
  double difference() const { return after - before; }
  // As a share of `before`; infinite from nothing.
  double share(double amount) const;
  bool is_beyond_noise() const;

  double before = 0;
  double after = 0;
  // Half the width of the difference's interval, if each side has two runs.
  std::optional<double> error;
};

// The t that Student's distribution exceeds, on either side, with this chance.
double critical_t(double chance, size_t degrees);

// The interval misses the true difference with at most this chance. Runs are `paired` if those of
// one index ran one after the other.
Change estimate_change(const std::vector<double>& before, const std::vector<double>& after,
                       bool paired, double chance);

}  // namespace opstat::client
