#pragma once

#include <cstdint>
#include <string>

namespace opstat::client {

// Where a daemon's API is: in a folder of this machine, or else at a host.
struct Endpoint {
  bool is_remote() const { return !host.empty(); }
  std::string where() const { return is_remote() ? "at " + host : "in " + folder; }

  std::string folder;
  std::string host{};
  std::string certificates{};  // a folder; empty for the default
  uint64_t silence_ns = 0;     // for which it is expected to send nothing
};

}  // namespace opstat::client
