#pragma once

#include <string>
#include <vector>

#include "os/error.h"

namespace opstat::client {

// The command's environment: our own, with what leads it to the daemon.
class Environment {
 public:
  explicit Environment(const std::string& daemon_folder);

  void set(std::string_view name, std::string_view value);
  // Of lib/opstat/libopstat-NAME.so.
  Result<> preload(std::string_view name);

  const std::vector<std::string>& entries() const { return entries_; }

 private:
  std::string& entry(std::string_view name);
  void append(std::string_view name, std::string_view item);

  std::vector<std::string> entries_;
};

}  // namespace opstat::client
