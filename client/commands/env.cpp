#include <fmt/format.h>

#include "client/commands/commands.h"
#include "client/commands/output.h"
#include "client/launch/adapters.h"

namespace opstat::client {
namespace {

// In the way that both a shell and systemd read, and only if it must be.
std::string quoted(const std::string& value) {
  if (value.find_first_of(" \t\n\"'`$\\#&;|<>(){}[]*?!~") == std::string::npos) return value;
  std::string text = "\"";
  for (const char c : value) {
    if (c == '"' || c == '`' || c == '$' || c == '\\') text += '\\';
    text += c;
  }
  return text + '"';
}

}  // namespace

int env_command(const std::string& adapters, double overhead_percent, bool exported) {
  Environment environment;
  if (const auto folder = environment.get("OPSTAT_DIR"); folder && !folder->empty())
    environment.use_daemon(*folder);
  if (const auto added = add_adapters(environment, adapters); !added)
    return complain(added.error(), kFailed);
  if (overhead_percent > 0)
    environment.set("OPSTAT_OVERHEAD", fmt::format("{}%", overhead_percent));
  std::string text;
  for (const auto& [name, value] : environment.changes())
    text += fmt::format("{}{}={}\n", exported ? "export " : "", name, quoted(value));
  return print_out(text);
}

}  // namespace opstat::client
