#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <concepts>
#include <string_view>
#include <tuple>

namespace opstat::adapters {

// Builds a string with no allocation. What does not fit is cut off.
template <size_t kBytes = 1280>
class Text {
 public:
  template <typename... Parts>
  explicit Text(const Parts&... parts) {
    bytes_[0] = 0;
    add(parts...);
  }

  template <typename... Parts>
  Text& add(const Parts&... parts) {
    (add_one(parts), ...);
    return *this;
  }

  const char* c_str() const { return bytes_.data(); }
  bool empty() const { return size_ == 0; }

 private:
  void add_one(std::string_view text) {
    const size_t bytes = std::min(text.size(), kBytes - 1 - size_);
    std::copy_n(text.data(), bytes, bytes_.data() + size_);
    bytes_[size_ += bytes] = 0;
  }
  void add_one(std::integral auto number) {
    std::array<char, 24> digits{};
    add_one(
        std::string_view(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr));
  }

  std::array<char, kBytes> bytes_;
  size_t size_ = 0;
};

// The part before the first `separator`, and the part after it. With none, all and nothing.
inline std::pair<std::string_view, std::string_view> split_at(std::string_view text,
                                                              std::string_view separator) {
  const size_t at = text.find(separator);
  if (at == std::string_view::npos) return {text, {}};
  return {{text.data(), at}, {text.data() + at + separator.size(), text.data() + text.size()}};
}

inline std::string_view file_name(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path;
}

}  // namespace opstat::adapters
