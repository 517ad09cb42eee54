#include "client/launch/renderdoc_layer.h"

#include <algorithm>

#include "os/procfs.h"
#include "os/text.h"

namespace opstat::client {
namespace {

// Where the Vulkan loader looks for the manifests of implicit layers.
std::vector<std::string> layer_places(const Environment& environment) {
  std::vector<std::string> places;
  const auto add = [&](const char* variable, const std::string& usual, std::string_view below) {
    const std::string given = environment.get(variable).value_or("");
    for (const std::string_view place : os::split(given.empty() ? usual : given, ':')) {
      if (!place.empty()) places.push_back(fmt::format("{}{}", place, below));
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
    places.push_back(fmt::format("{}{}", fixed, kBelow));
  return places;
}

bool is_renderdoc_manifest(const std::string& path) {
  return path.ends_with(".json") &&
         os::read_file(path).value_or("").find("VK_LAYER_RENDERDOC_Capture") != std::string::npos;
}

}  // namespace

bool has_renderdoc_layer(const Environment& environment) {
  return std::ranges::any_of(layer_places(environment), [](const std::string& place) {
    return is_renderdoc_manifest(place) ||
           std::ranges::any_of(os::list_folder(place), [&](const std::string& name) {
             return is_renderdoc_manifest(place + "/" + name);
           });
  });
}

}  // namespace opstat::client
