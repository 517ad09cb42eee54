// What a screen shows, apart from any terminal.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace opstat::client::top {

enum class Style : uint8_t {
  kPlain,
  kFaint,
  kStrong,
  kAccent,
  kGraph,
  kWarning,
  kHeading,
  kSortedHeading,
  kSelected,
  kAlert,
};

struct Span {
  std::string text;  // anyone's: the terminal makes it printable
  Style style = Style::kPlain;
};

struct ScreenRow {
  std::vector<Span> spans{};
  Style rest = Style::kPlain;  // from the last span to the edge
};

using ScreenRows = std::vector<ScreenRow>;

struct Size {
  size_t width = 0;
  size_t height = 0;
};

inline void append(ScreenRows& rows, const ScreenRows& more) {
  rows.insert(rows.end(), more.begin(), more.end());
}

}  // namespace opstat::client::top
