#include "os/text.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <utility>

namespace opstat::os {
namespace {

struct Character {
  std::string_view bytes;
  int32_t code = -1;  // -1 for a byte that is not UTF-8

  size_t width() const { return static_cast<size_t>(utf8proc_charwidth(code)); }
};

std::vector<Character> characters(std::string_view text) {
  std::vector<Character> all;
  while (!text.empty()) {
    int32_t code = -1;
    const auto length = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()),
                                         static_cast<utf8proc_ssize_t>(text.size()), &code);
    all.push_back({text.substr(0, length > 0 ? static_cast<size_t>(length) : 1), code});
    text.remove_prefix(all.back().bytes.size());
  }
  return all;
}

bool controls_terminal(int32_t code) {
  const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return reorders || utf8proc_category(code) == UTF8PROC_CATEGORY_CC;
}

std::string escape(std::string_view bytes, bool controls_too) {
  std::string text;
  for (const Character& character : characters(bytes)) {
    if (character.code >= 0 && !(controls_too && controls_terminal(character.code))) {
      text += character.bytes;
      continue;
    }
    for (const char byte : character.bytes) {
      text += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
    }
  }
  return text;
}

}  // namespace

std::string valid_utf8(std::string_view bytes) { return escape(bytes, false); }

std::string printable(std::string_view bytes) { return escape(bytes, true); }

size_t display_width(std::string_view text) {
  size_t width = 0;
  for (const Character& character : characters(text)) width += character.width();
  return width;
}

std::string shorten(std::string_view text, size_t width, std::string_view mark) {
  if (display_width(text) <= width) return std::string(text);
  const std::vector<Character> all = characters(text);
  std::string start;
  std::string end;
  size_t used = display_width(mark);
  for (auto at = all.begin(); used + at->width() <= width / 2 + 1; ++at) {
    start += at->bytes;
    used += at->width();
  }
  for (auto at = all.rbegin(); used + at->width() <= width; ++at) {
    end.insert(0, at->bytes);
    used += at->width();
  }
  return start.append(mark) + end;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t at = 0; at <= text.size(); at += parts.back().size() + 1) {
    parts.push_back(text.substr(at, text.find(separator, at) - at));
  }
  return parts;
}

std::optional<std::string> nearest(std::string_view given, const std::vector<std::string>& names) {
  const std::string typed = lower_case(given);
  std::optional<std::string> best;
  // A letter left out costs 1, and a wrong or extra one 2: people shorten names more than they
  // garble.
  size_t fewest = typed.size() * 2 / 3 + 3;
  for (const std::string& name : names) {
    std::vector<size_t> edits(typed.size() + 1);  // Levenshtein's, a row at a time
    for (size_t i = 0; i < edits.size(); ++i) edits[i] = 2 * i;
    for (const char letter : lower_case(name)) {
      size_t diagonal = edits[0]++;
      for (size_t i = 1; i < edits.size(); ++i) {
        const size_t replaced =
            std::exchange(diagonal, edits[i]) + (letter == typed[i - 1] ? 0 : 2);
        edits[i] = std::min({replaced, edits[i] + 1, edits[i - 1] + 2});
      }
    }
    if (edits.back() < fewest) best = name;
    fewest = std::min(fewest, edits.back());
  }
  return best;
}

std::optional<uint64_t> parse_number(std::string_view text) {
  const bool hex = text.starts_with("0x") || text.starts_with("0X");
  if (hex) text.remove_prefix(2);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, hex ? 16 : 10);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::optional<double> parse_duration(std::string_view text) {
  const std::map<std::string, double> units{{"ms", 1e6}, {"", 1e9},     {"s", 1e9},
                                            {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}};
  text = trim(text);
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  const auto unit = units.find(lower_case(trim({rest, text.end()})));
  if (error != std::errc() || unit == units.end()) return std::nullopt;
  return number * unit->second;
}

}  // namespace opstat::os
