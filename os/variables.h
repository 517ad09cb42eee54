// This process's environment.
#pragma once

#include <cstdlib>
#include <string>

namespace opstat::os {

inline constexpr const char* kServiceFolder = "/run/opstat";

// Empty if it is not set.
inline std::string variable(const char* name) {
  const char* value = secure_getenv(name);
  return value ? value : "";
}

// Where the service's sockets are.
inline std::string service_folder() {
  const std::string folder = variable("OPSTAT_DIR");
  return folder.empty() ? kServiceFolder : folder;
}

}  // namespace opstat::os
