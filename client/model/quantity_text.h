// One notation for how far any figure can be trusted:
//
//   310k        exact                       <52     may be nothing; the upper end of its interval
//   ~310k       an estimate within 5%       >310k   a part was not counted
//   ~310k±12%   with its 95% interval       ?       cannot be known
//   ~310k±?     its interval is unknown
#pragma once

#include <functional>
#include <string>

#include "client/model/quantity.h"

namespace opstat::client {

inline constexpr std::string_view kUnknownMark = "?";
inline constexpr std::string_view kNoIntervalMark = "±?";

// `text_of` writes a plain number. An absent quantity has no text.
std::string marked_text(const Quantity& quantity,
                        const std::function<std::string(double)>& text_of);

// With so many decimals, or with none where its interval makes them noise.
std::string ratio_text(const Quantity& ratio, int decimals = 1, std::string_view suffix = "");
// A share in whole percent, as 46%.
std::string percent_cell(const Quantity& share);

}  // namespace opstat::client
