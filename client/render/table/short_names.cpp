#include "client/render/table/short_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "os/text.h"

namespace opstat::client {
namespace {

// A layer's path says most at its end, so it loses whole words from its start.
std::string shortened(std::string_view name, size_t width) {
  if (os::display_width(name) <= width) return std::string(name);
  const std::string indent(std::min(name.find_first_not_of(' '), width / 2), ' ');
  const bool is_path = name.find_first_of("./") != name.find_last_of("./") &&
                       name.find(".so") == std::string_view::npos &&
                       name.find("..") == std::string_view::npos;
  for (size_t at = name.find_first_of("./"); is_path && at != std::string_view::npos;
       at = name.find_first_of("./", at + 1)) {
    const std::string rest = indent + "…" + std::string(name.substr(at + 1));
    const size_t used = os::display_width(rest);
    if (used <= width) return 2 * used > width ? rest : os::shorten(name, width);
  }
  return os::shorten(name, width);
}

// Where the first word starts in which sorted names differ.
size_t first_difference(std::string_view first, std::string_view last, size_t width) {
  auto at = static_cast<size_t>(std::ranges::mismatch(first, last).in1 - first.begin());
  const size_t separator = at ? first.find_last_of("./_-: ", at - 1) : std::string_view::npos;
  const size_t word = separator == std::string_view::npos ? 0 : separator + 1;
  if (at - word < width / 3) return word;
  while (at > 0 && at < first.size() && (first[at] & 0xc0) == 0x80) --at;  // in UTF-8
  return at;
}

}  // namespace

std::vector<std::string> shortened_apart(const std::vector<std::string>& names, size_t width) {
  constexpr int kTries = 4;
  std::vector<std::string> cells;
  cells.reserve(names.size());
  for (const std::string& name : names) cells.push_back(shortened(name, width));
  for (int tries = 0; tries <= kTries && cells != names; ++tries) {
    std::map<std::string, std::set<std::string_view>> sharing;
    for (size_t index = 0; index < names.size(); ++index)
      sharing[cells[index]].insert(names[index]);
    std::map<std::string_view, std::string> changed;
    for (const auto& [cell, its_names] : sharing) {
      if (its_names.size() == 1) continue;
      const size_t from = first_difference(*its_names.begin(), *its_names.rbegin(), width);
      for (const std::string_view name : its_names) {
        const std::string start = from ? "…" : "";
        const std::string number = tries < kTries ? "" : fmt::format(" ({})", changed.size() + 1);
        const size_t room = width - std::min(width - 2, (from > 0) + number.size());
        changed[name] =
            os::display_width(name) <= width
                ? std::string(name)
                : fmt::format("{}{}{}", start, os::shorten(name.substr(from), room), number);
      }
    }
    if (changed.empty()) break;
    for (size_t index = 0; index < names.size(); ++index) {
      if (const auto found = changed.find(names[index]); found != changed.end())
        cells[index] = found->second;
    }
  }
  return cells;
}

}  // namespace opstat::client
