// Puts the command line's options into the API's terms.
#pragma once

#include "client/analysis/view_options.h"

namespace opstat::v1 {
class CountingOptions;
enum CodeDetail : int;
}  // namespace opstat::v1

namespace opstat::client {

// What is empty is left to the daemon.
struct CountingOptions {
  std::string events;
  std::string mode;
  std::string scope;
  uint32_t every = 0;
};

void describe(const CountingOptions& options, v1::CountingOptions& out);
v1::CodeDetail code_detail_for(const ViewOptions& options);

}  // namespace opstat::client
