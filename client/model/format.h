// What --format takes.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace opstat::client {

enum class Format : uint8_t {
  kTable,
  kMarkdown,
  kJson,
  kCsv,
  kHtml,
  kTflmCsv,
  kTflmTags,
  kTflite,
  kTfliteCsv,
  kArmnn,
  kChrome,
  kPprof,
};

struct NamedFormat {
  Format format;
  const char* name;
  bool is_export = false;    // it is another tool's format, which has its own rows
  bool lists_calls = false;  // it needs single calls, and not only their sums
};

inline constexpr std::array kFormats{
    NamedFormat{Format::kTable, "table"},
    NamedFormat{Format::kMarkdown, "markdown"},
    NamedFormat{Format::kJson, "json"},
    NamedFormat{Format::kCsv, "csv"},
    NamedFormat{Format::kHtml, "html"},
    NamedFormat{Format::kTflmCsv, "tflm-csv", true, true},
    NamedFormat{Format::kTflmTags, "tflm-tags", true, true},
    NamedFormat{Format::kTflite, "tflite", true, true},
    NamedFormat{Format::kTfliteCsv, "tflite-csv", true, true},
    NamedFormat{Format::kArmnn, "armnn", true, true},
    NamedFormat{Format::kChrome, "chrome", true, true},
    NamedFormat{Format::kPprof, "pprof", true},
};

inline const NamedFormat& entry_of(Format format) {
  return *std::ranges::find(kFormats, format, &NamedFormat::format);
}
inline const char* name_of(Format format) { return entry_of(format).name; }
inline bool is_export(Format format) { return entry_of(format).is_export; }
inline bool needs_traces(Format format) { return entry_of(format).lists_calls; }
inline bool is_for_people(Format format) {
  return format == Format::kTable || format == Format::kMarkdown;
}

}  // namespace opstat::client
