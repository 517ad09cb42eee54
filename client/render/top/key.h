#pragma once

#include <cstdint>
#include <string>

namespace opstat::client::top {

struct Key {
  enum class Kind : uint8_t {
    kText,
    kUp,
    kDown,
    kLeft,
    kRight,
    kPageUp,
    kPageDown,
    kHome,
    kEnd,
    kEnter,
    kEscape,
    kBackspace,
    kEraseLine,
    kTab,
    kBackTab,
    kFunction,
  };

  Kind kind = Kind::kText;
  // One character in UTF-8; for a function key, the letter that does the same.
  std::string text{};
};

}  // namespace opstat::client::top
