// The live view's loop: it takes keys and reports, and draws the screen.
#pragma once

#include "client/model/query.h"
#include "client/render/top/source.h"

namespace opstat::client::top {

struct Ending {
  Result<> result;
  int signal = 0;
  std::vector<std::string> recordings{};  // a sentence on each
};

// Until the user or a signal ends it, or after `count` reports if that is not 0. The terminal is
// restored before it waits for anything.
Ending run_session(const Source& source, const v1::WatchRequest& request, const Query& query,
                   uint64_t count);

}  // namespace opstat::client::top
