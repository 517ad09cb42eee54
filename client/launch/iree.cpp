#include "client/launch/iree.h"

#include <algorithm>

#include "client/launch/adapters.h"

namespace opstat::client {

std::optional<os::TempFolder> prepare_iree(RunOptions& options, Environment& environment) {
  const auto names_tool = [](const std::string& word) {
    return word.find("iree-run-module") != std::string::npos ||
           word.find("iree-benchmark-module") != std::string::npos;
  };
  if (!has_adapter(options.adapter, "iree") ||
      std::none_of(options.command.begin(), options.command.end(), names_tool))
    return std::nullopt;
  if (options.counting.mode.empty()) options.counting.mode = "sampled";

  constexpr const char* kVariable = "IREE_PRESERVE_DYLIB_TEMP_FILES";
  auto folder = os::TempFolder::make();
  if (!folder || environment.get(kVariable)) return std::nullopt;
  environment.set(kVariable, folder->path());
  return std::move(*folder);
}

}  // namespace opstat::client
