// Foreign text: making it valid, and making it safe to show.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opstat::os {

// Bytes that are not part of valid UTF-8 become \xNN.
std::string valid_utf8(std::string_view bytes);

// As valid_utf8, and so does whatever a terminal would act on instead of showing.
std::string printable(std::string_view bytes);

// In terminal columns. These two take printable text.
size_t display_width(std::string_view text);
// Cuts out the middle, since both ends of an op's name tell it from its neighbours.
std::string shorten(std::string_view text, size_t width, std::string_view mark = "…");

std::string lower_case(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

// The name that the fewest typing mistakes turn into `given`, unless all are far from it.
std::optional<std::string> nearest(std::string_view given, const std::vector<std::string>& names);

// Decimal, or hexadecimal after 0x. The whole text must be the number.
std::optional<uint64_t> parse_number(std::string_view text);

// "250ms", "1.5 s" or "2m" in nanoseconds. A bare number is seconds.
std::optional<double> parse_duration(std::string_view text);

}  // namespace opstat::os
