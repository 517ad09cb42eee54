#include "daemon/trust/users.h"

#include <grp.h>
#include <pwd.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "os/text.h"

namespace opstat::daemon {
namespace {

// Calls one of getpwnam_r and its kind. The entry points into the buffer.
template <typename Entry, typename Key>
std::optional<Entry> look_up(int (*get)(Key, Entry*, char*, size_t, Entry**), Key key,
                             std::vector<char>& buffer) {
  buffer.resize(size_t{1} << 20);
  Entry entry{};
  Entry* found = nullptr;
  get(key, &entry, buffer.data(), buffer.size(), &found);
  return found ? std::optional(entry) : std::nullopt;
}

std::optional<uint32_t> parse_id(const std::string& text) {
  const auto number = os::parse_number(text);
  if (!number || *number >= UINT32_MAX) return std::nullopt;
  return static_cast<uint32_t>(*number);
}

}  // namespace

bool Users::has(uid_t uid, const std::vector<gid_t>& its_groups) const {
  return all || users.contains(uid) ||
         std::any_of(its_groups.begin(), its_groups.end(),
                     [&](gid_t id) { return groups.contains(id); });
}

std::optional<uid_t> find_user(const std::string& name) {
  std::vector<char> buffer;
  const auto entry = look_up(getpwnam_r, name.c_str(), buffer);
  return entry ? entry->pw_uid : parse_id(name);
}

std::optional<gid_t> find_group(const std::string& name) {
  std::vector<char> buffer;
  const auto entry = look_up(getgrnam_r, name.c_str(), buffer);
  return entry ? entry->gr_gid : parse_id(name);
}

std::string user_name(uid_t uid) {
  static std::mutex mutex;
  static std::map<uid_t, std::string> names;
  const std::lock_guard lock(mutex);
  std::string& name = names[uid];
  if (!name.empty()) return name;
  std::vector<char> buffer;
  const auto entry = look_up(getpwuid_r, uid, buffer);
  return name = entry ? os::valid_utf8(entry->pw_name) : std::to_string(uid);
}

}  // namespace opstat::daemon
