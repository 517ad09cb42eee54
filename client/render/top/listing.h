// A Listing is the View of one process in one interval of `top`. Each row also has a key, by which
// the cursor and the trends find the same row in the next interval.
#pragma once

#include <memory>

#include "client/model/view.h"

namespace opstat::client::top {

using ProcessPointer = std::shared_ptr<const v1::Process>;

struct Listing {
  // A process without markers is listed by thread.
  Listing(ProcessPointer of, const Query& asked);

  // The event that shares and trends are of: the one sorted by, or else the default one.
  std::optional<size_t> measure() const;

  ProcessPointer process;
  Query query;
  View view;
  std::vector<size_t> keys;  // one for each line
};

// The length of its interval.
double seconds_of(const v1::Process& process);

}  // namespace opstat::client::top
