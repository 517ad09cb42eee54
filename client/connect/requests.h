// Puts the command line's options into the API's terms.
#pragma once

#include "client/model/query.h"

namespace opstat::v1 {
class CountingOptions;
class RecordRequest;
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

// 0 is no bound.
struct Bounds {
  bool any() const { return warmup || inferences || duration_ns; }

  uint32_t warmup = 0;
  uint32_t inferences = 0;
  uint64_t duration_ns = 0;
};

void describe(const Bounds& bounds, v1::RecordRequest& out);
void describe(const CountingOptions& options, v1::CountingOptions& out);
v1::CodeDetail code_detail_for(const Query& options);

}  // namespace opstat::client
