// Many shapes as one: "f32[1,5,64]" and "f32[1,9,64]" make "f32[1,5..9,64]".
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace opstat::profile {

class ShapeRange {
 public:
  ShapeRange() = default;
  // Of one shape, or of what text() has made.
  explicit ShapeRange(std::string_view shape);

  // Of shapes that differ in more than the numbers in their brackets, one form is kept.
  void merge(const ShapeRange& other);

  // It ends in " and others" if a form was left out.
  std::string text() const;

 private:
  struct Number {
    size_t offset = 0;  // in the form
    uint64_t least = 0;
    uint64_t most = 0;
  };

  bool same_form(const ShapeRange& other) const;

  std::string form_;  // the shape without those numbers
  std::vector<Number> numbers_;
  bool others_ = false;
};

}  // namespace opstat::profile
