#pragma once

namespace opstat::adapters {

// A file in memory with this name stays empty.
inline constexpr const char* kUnreadProfile = "opstat-iree";

}  // namespace opstat::adapters
