#include "profile/aggregate/shape_range.h"

#include <algorithm>
#include <random>

#include "tests/catch.h"

namespace opstat::profile {
namespace {

std::string merged(const std::vector<std::string>& shapes) {
  ShapeRange range;
  for (const std::string& shape : shapes) range.merge(ShapeRange(shape));
  return range.text();
}

}  // namespace

TEST_CASE("Shapes merge by the numbers in their brackets") {
  CHECK(merged({"f32[1,9] i64[]", "f32[1,12] i64[]", "f32[1,5] i64[]"}) == "f32[1,5..12] i64[]");
  CHECK(merged({"f32[4]", "f16[4]"}) == "f32[4] and others");
  CHECK(merged({"", "any text", ""}) == "any text");
  CHECK(merged({"[99999999999999999999999]"}).size() == 25);
}

TEST_CASE("A range does not depend on the order, and its text can be merged again") {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<std::string> shapes(1 + random() % 6);
    for (std::string& shape : shapes) {
      shape = (random() % 8 ? "f32[" : "u8[3,") + std::to_string(random() % 200) + "]";
    }
    const std::string whole = merged(shapes);
    std::shuffle(shapes.begin(), shapes.end(), random);
    const auto middle = shapes.begin() + static_cast<ptrdiff_t>(shapes.size() / 2);
    REQUIRE(merged({merged({shapes.begin(), middle}), merged({middle, shapes.end()})}) == whole);
  }
}

}  // namespace opstat::profile
