// `opstat diff`: compares captures.
#include <filesystem>

#include "client/capture/capture.h"
#include "client/commands/comparer.h"
#include "os/procfs.h"

namespace opstat::client {
namespace {

// A folder stands for the files in it, but for hidden ones.
Result<std::vector<std::string>> captures_at(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored)) return std::vector{path};
  std::vector<std::string> paths;
  for (const std::string& name : os::list_folder(path)) {
    if (!name.starts_with('.')) paths.push_back(std::filesystem::path(path) / name);
  }
  if (paths.empty()) return fail("the folder {} has no capture", path);
  return paths;
}

}  // namespace

int diff_command(const DiffOptions& options, const Query& query) {
  auto comparer = Comparer::prepare(options, query);
  if (!comparer) return cannot_compare(comparer.error());
  std::vector<v1::Roofs> first_roofs;
  for (const size_t side : {0U, 1U}) {
    const auto paths = captures_at(side ? options.new_side : options.old_side);
    if (!paths) return cannot_compare(paths.error());
    for (const std::string& path : *paths) {
      const auto report = report_of_file(path, comparer->query().for_all_rows(), first_roofs);
      if (!report) return cannot_compare(report.error());
      if (const auto added = comparer->add(side, *report); !added)
        return cannot_compare(
            {fmt::format("{} cannot be compared: {}", path, added.error().message)});
    }
  }
  return comparer->print();
}

}  // namespace opstat::client
