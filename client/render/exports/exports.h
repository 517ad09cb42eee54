// Other tools' formats. docs/formats.md describes each.
#pragma once

#include "client/model/trace.h"
#include "client/render/printer.h"

namespace opstat::client {

inline const std::vector<std::string> kExports{"tflm-csv", "tflm-tags", "tflite", "tflite-csv",
                                               "armnn",    "chrome",    "pprof"};

inline bool is_export(const std::string& format) {
  return std::count(kExports.begin(), kExports.end(), format) > 0;
}
inline bool needs_traces(const std::string& format) {
  return is_export(format) && format != "pprof";
}

struct Exported {
  std::string bytes;
  std::vector<std::string> notes{};  // what the format has no place for
};

// In one of kExports. With traces, the report is that of the same replay.
Result<Exported> export_report(const OutputOptions& output, const v1::Report& report,
                               const std::vector<Trace>& traces);

Exported tflm_of(const Trace& trace, bool by_tag);
Exported tflite_of(const Trace& trace, uint32_t page_bytes, bool csv);
Exported armnn_of(const Trace& trace);
Exported chrome_of(const std::vector<const Trace*>& traces);
Exported pprof_of(const v1::Report& report, const ViewOptions& options);

}  // namespace opstat::client
