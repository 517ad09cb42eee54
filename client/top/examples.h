#pragma once

namespace opstat::client {

inline constexpr const char* kTopExamples = R"(Examples:
  opstat top                                 ? lists its keys, and q quits
  opstat top --pid 4121 --by type
  opstat top --pid 4121 --mode exact -e cache
  opstat top --count 5 > top.txt             plain tables)";

}  // namespace opstat::client
