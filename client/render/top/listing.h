// The rows of one process in one interval, each with a key that finds it again in the next.
#pragma once

#include <memory>

#include "client/model/view.h"

namespace opstat::client::top {

using ProcessPointer = std::shared_ptr<const v1::Process>;

struct Listing {
  // A process without markers is listed by thread.
  Listing(ProcessPointer of, const ViewOptions& asked);

  // Whether a row at depth 0 sums several ops.
  bool is_grouped() const;
  // The event that shares and trends are of: the one sorted by, or else the default one.
  std::optional<size_t> measure() const;

  ProcessPointer process;
  ViewOptions options;
  View view;
  std::vector<size_t> keys;  // one for each line
};

bool sums_ops(const ViewOptions& options);
// The length of its interval.
double seconds_of(const v1::Process& process);

}  // namespace opstat::client::top
