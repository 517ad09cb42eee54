#pragma once

#include "client/model/query.h"
#include "client/render/table/page.h"

namespace opstat::client {

// The slowest inferences of the process, or with --by request its slowest requests.
Page inference_table(const v1::Process& process, const Query& query);

// Such as "more tokens". It is empty for an inference that is not slow.
std::string why_slow(const v1::Inference& inference);
// Its tokens, or else its input's shape.
std::string size_text(const v1::Inference& inference);
// With its sign, as "+12.0 ms".
std::string extra_text(int64_t ns);

}  // namespace opstat::client
