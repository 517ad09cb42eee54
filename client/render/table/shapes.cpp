#include "client/render/table/shapes.h"

#include <algorithm>
#include <optional>
#include <tuple>

namespace opstat::client {
namespace {

// Takes one tensor off the front.
std::optional<std::string> take_tensor(std::string_view& shape) {
  const size_t open = shape.find_first_of("[= ");
  const size_t close = shape.find_first_not_of("0123456789,. ", open + 1);
  if (open == std::string_view::npos || close == std::string_view::npos || shape[open] != '[' ||
      shape[close] != ']') {
    return std::nullopt;
  }
  const std::string type(shape.substr(0, open));
  std::string sizes(shape.substr(open + 1, close - open - 1));
  shape.remove_prefix(std::min(shape.find_first_not_of(' ', close + 1), shape.size()));
  std::erase(sizes, ' ');
  std::replace(sizes.begin(), sizes.end(), ',', 'x');
  if (sizes.empty()) sizes = "scalar";
  return type.empty() || type == "f32" ? sizes : type + ' ' + sizes;
}

}  // namespace

std::string compact_shape(std::string_view shape) {
  const std::string_view whole = shape;
  std::optional<std::string> text = take_tensor(shape);
  if (!text) return std::string(whole);
  // Some ops take their bias first.
  if (std::string_view rest = shape; text->find('x') == std::string::npos) {
    const std::string second = take_tensor(rest).value_or("");
    if (second.find('x') != std::string::npos) std::tie(text, shape) = std::pair(second, rest);
  }
  const auto varies = [](const std::string& tensor) {
    return tensor.find("..") != std::string::npos;
  };
  while (!varies(*text)) {
    const std::optional<std::string> next = take_tensor(shape);
    if (!next) break;
    if (varies(*next)) text = next;
  }
  return whole.ends_with(" and others") ? *text + " +" : *text;
}

}  // namespace opstat::client
