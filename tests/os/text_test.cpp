#include "os/text.h"

#include <random>

#include "os/procfs.h"
#include "tests/catch.h"

namespace opstat::os {

TEST_CASE("Only what is not UTF-8 is escaped on entry") {
  CHECK(valid_utf8("a\n\xc3\xa9\xff") == "a\n\xc3\xa9\\xff");
  CHECK(valid_utf8("\xed\xa0\x80") == "\\xed\\xa0\\x80");  // a surrogate
  CHECK(valid_utf8("\xc0\xaf") == "\\xc0\\xaf");           // overlong
  CHECK(printable("\x1b[0m\xc2\x9b") == "\\x1b[0m\\xc2\\x9b");
}

TEST_CASE("Any bytes become printable text that can be cut to any width") {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string bytes;
    for (size_t left = random() % 40; left > 0; --left) {
      bytes += random() % 4 ? std::string(1, static_cast<char>(random())) : "\u5377";
    }
    const std::string text = printable(bytes);
    const size_t width = 4 + random() % 40;
    REQUIRE(printable(text) == text);
    REQUIRE(display_width(shorten(text, width)) <= width);
    REQUIRE(valid_utf8(shorten(text, width)) == shorten(text, width));
  }
  CHECK(shorten("layer4.1.conv2", 10) == "layer…onv2");
}

TEST_CASE("Numbers and ranges are parsed whole") {
  CHECK(parse_number("0x1F") == 31U);
  CHECK_FALSE(parse_number("12x"));
  CHECK_FALSE(parse_number("-1"));
  CHECK(parse_ranges("0-2,8") == std::vector{0, 1, 2, 8});
}

}  // namespace opstat::os
