// Other tools' formats. docs/formats.md describes each.
#pragma once

#include "client/model/query.h"
#include "client/model/trace.h"

namespace opstat::client {

struct Exported {
  std::string bytes;
  std::vector<std::string> notes{};  // what the format has no place for
};

// In another tool's format. With traces, the report is that of the same replay.
Result<Exported> export_report(const Query& query, const v1::Report& report,
                               const std::vector<Trace>& traces);

Exported tflm_of(const Trace& trace, bool by_tag);
Exported tflite_of(const Trace& trace, uint32_t page_bytes, bool csv);
Exported armnn_of(const Trace& trace);
Exported chrome_of(const std::vector<const Trace*>& traces);
Exported pprof_of(const v1::Report& report, const Query& query);

}  // namespace opstat::client
