#include "client/launch/renderdoc_layer.h"

#include <algorithm>

#include "os/procfs.h"
#include "os/text.h"

namespace opstat::client {
namespace {

// Where the Vulkan loader looks for the manifests of implicit layers.
std::vector<std::string> layer_paths(const Environment& environment) {
  std::vector<std::string> paths;
  const auto add = [&](const char* variable, const std::string& usual, std::string_view below) {
    const std::string given = environment.get(variable).value_or("");
    for (const std::string_view path : os::split(given.empty() ? usual : given, ':')) {
      if (!path.empty()) paths.push_back(fmt::format("{}{}", path, below));
    }
  };
  const std::string home = environment.get("HOME").value_or("");
  constexpr std::string_view kBelow = "/vulkan/implicit_layer.d";
  add("VK_IMPLICIT_LAYER_PATH", "", "");
  add("VK_ADD_IMPLICIT_LAYER_PATH", "", "");
  add("XDG_CONFIG_HOME", home + "/.config", kBelow);
  add("XDG_CONFIG_DIRS", "/etc/xdg", kBelow);
  add("XDG_DATA_HOME", home + "/.local/share", kBelow);
  add("XDG_DATA_DIRS", "/usr/local/share:/usr/share", kBelow);
  for (const char* fixed : {"/etc", "/usr/local/etc"})
    paths.push_back(fmt::format("{}{}", fixed, kBelow));
  return paths;
}

bool is_renderdoc_manifest(const std::string& path) {
  return path.ends_with(".json") &&
         os::read_file(path).value_or("").find("VK_LAYER_RENDERDOC_Capture") != std::string::npos;
}

}  // namespace

bool has_renderdoc_layer(const Environment& environment) {
  return std::ranges::any_of(layer_paths(environment), [](const std::string& path) {
    return is_renderdoc_manifest(path) ||
           std::ranges::any_of(os::list_folder(path), [&](const std::string& name) {
             return is_renderdoc_manifest(path + "/" + name);
           });
  });
}

}  // namespace opstat::client
