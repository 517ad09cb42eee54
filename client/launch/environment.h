#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "os/error.h"

namespace opstat::client {

// Our own environment, with changes for a command.
class Environment {
 public:
  std::optional<std::string> get(std::string_view name) const;
  void set(std::string_view name, std::string_view value);
  // These add to a list with colons between, unless it has the item.
  void append(std::string_view name, std::string_view item) { add(name, item, false); }
  void prepend(std::string_view name, std::string_view item) { add(name, item, true); }

  void use_daemon(const std::string& folder);
  // Of lib/opstat/libopstat-NAME.so.
  Result<> preload(std::string_view name);

  // Each as "NAME=value".
  std::vector<std::string> entries() const;
  const std::map<std::string, std::string, std::less<>>& changes() const { return changes_; }

 private:
  void add(std::string_view name, std::string_view item, bool in_front);

  std::map<std::string, std::string, std::less<>> changes_;
};

// The path of what is installed in lib/opstat, if a list with colons between can hold it.
Result<std::string> installed_file(std::string_view name);

}  // namespace opstat::client
