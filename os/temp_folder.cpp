#include "os/temp_folder.h"

#include <filesystem>

namespace opstat::os {

Result<TempFolder> TempFolder::make() {
  std::error_code error;
  const auto parent = std::filesystem::temp_directory_path(error);
  if (error) return fail_errno("cannot make a folder in $TMPDIR", error.value());
  std::string path = std::filesystem::absolute(parent, error) / "opstat-XXXXXX";
  if (!mkdtemp(path.data())) return fail_errno("cannot make a folder in $TMPDIR");
  return TempFolder(std::move(path));
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
}

}  // namespace opstat::os
