// One program has all the fuzz targets, and $OPSTAT_FUZZ_TARGET chooses. scripts/fuzz runs them.
#pragma once

#include <fmt/core.h>

#include <cstring>
#include <string>
#include <string_view>

namespace opstat::fuzz {

// An input, taken from its start. Past its end there are zeros.
class Bytes {
 public:
  explicit Bytes(std::string_view all) : rest_(all) {}

  bool empty() const { return rest_.empty(); }

  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <typename T = uint8_t>
  T next() {
    T value{};
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  // Mostly small, since those mean most.
  uint64_t number() {
    const uint8_t first = next();
    return first < 224   ? first % 32
           : first < 240 ? next<uint16_t>()
           : first < 248 ? next<uint32_t>()
                         : next<uint64_t>();
  }
  uint32_t number32() { return static_cast<uint32_t>(number()); }

 private:
  std::string_view rest_;
};

struct Target {
  Target(const char* name, void (*run)(Bytes)) noexcept;
};

inline void expect(bool holds, const char* what) {
  if (holds) return;
  fmt::print(stderr, "It is not true that {}.\n", what);
  abort();
}

}  // namespace opstat::fuzz
