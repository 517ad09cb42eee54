// In a container, the service knows a process by another pid than this command does.
#pragma once

#include <cstdint>

namespace opstat::client {

// For a process that is known by its pid here. It stays as it is if the service cannot tell.
uint32_t services_pid_for(uint32_t own_pid);

// For a pid that a user has typed, which may be either: one that `opstat ps` lists wins.
uint32_t pid_meant_by(uint32_t typed);

}  // namespace opstat::client
