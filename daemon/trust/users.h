// Users and groups, by their names.
#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace opstat::daemon {

// Some users, as the configuration names them.
struct Users {
  bool has(uid_t uid, const std::vector<gid_t>& its_groups = {}) const;
  bool operator==(const Users&) const = default;

  bool all = false;
  std::set<uid_t> users;
  std::set<gid_t> groups;
};

// By name or by number.
std::optional<uid_t> find_user(const std::string& name);
std::optional<gid_t> find_group(const std::string& name);
// Or else the number. The first time for each user, it may wait for a directory server.
std::string user_name(uid_t uid);

}  // namespace opstat::daemon
