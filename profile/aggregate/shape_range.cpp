#include "profile/aggregate/shape_range.h"

#include <algorithm>
#include <charconv>

namespace opstat::profile {

ShapeRange::ShapeRange(std::string_view shape) {
  constexpr std::string_view kOthers = " and others";
  others_ = shape.ends_with(kOthers);
  if (others_) shape.remove_suffix(kOthers.size());
  const char* const end = shape.data() + shape.size();
  bool in_brackets = false;
  for (const char* at = shape.data(); at != end;) {
    Number number{form_.size()};
    const auto least = std::from_chars(at, end, number.least);
    if (!in_brackets || least.ec != std::errc{}) {
      in_brackets = *at == '[' || (in_brackets && *at != ']');
      form_ += *at++;
      continue;
    }
    at = least.ptr;
    number.most = number.least;
    if (std::string_view(at, end).starts_with("..")) {
      const auto most = std::from_chars(at + 2, end, number.most);
      if (most.ec == std::errc{}) at = most.ptr;
    }
    numbers_.push_back(number);
  }
}

bool ShapeRange::same_form(const ShapeRange& other) const {
  return form_ == other.form_ &&
         std::equal(numbers_.begin(), numbers_.end(), other.numbers_.begin(), other.numbers_.end(),
                    [](const Number& a, const Number& b) { return a.offset == b.offset; });
}

void ShapeRange::merge(const ShapeRange& other) {
  if (other.form_.empty()) return;
  if (!same_form(other)) {
    // The choice must not depend on the order, so that two reports of one run agree.
    const bool had_one = !form_.empty();
    if (std::pair(other.numbers_.size(), std::string_view(other.form_)) >
        std::pair(numbers_.size(), std::string_view(form_))) {
      *this = other;
    }
    others_ = others_ || had_one;
    return;
  }
  others_ = others_ || other.others_;
  for (size_t index = 0; index < numbers_.size(); ++index) {
    numbers_[index].least = std::min(numbers_[index].least, other.numbers_[index].least);
    numbers_[index].most = std::max(numbers_[index].most, other.numbers_[index].most);
  }
}

std::string ShapeRange::text() const {
  std::string text;
  size_t copied = 0;
  for (const Number& number : numbers_) {
    text += form_.substr(copied, number.offset - copied) + std::to_string(number.least);
    if (number.most != number.least) text += ".." + std::to_string(number.most);
    copied = number.offset;
  }
  return text + form_.substr(copied) + (others_ ? " and others" : "");
}

}  // namespace opstat::profile
