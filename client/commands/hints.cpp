#include "client/commands/hints.h"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

namespace opstat::client {
namespace {

const char* format_promised_by(const std::string& path) {
  for (const char* name : {"html", "json", "csv"}) {
    if (path.ends_with(fmt::format(".{}", name))) return name;
  }
  return nullptr;
}

}  // namespace

std::vector<std::string> hints_for_program(const std::string& program) {
  std::error_code ignored;
  if (std::filesystem::is_regular_file(program, ignored)) {
    if (program.ends_with(".py"))
      return {fmt::format("A script needs its interpreter: `-- python {}`.", program)};
    if (program.find('/') == std::string::npos && access(program.c_str(), X_OK) == 0)
      return {fmt::format("A program in this folder needs its path: `-- ./{}`.", program)};
    return {};
  }
  const size_t special = program.find_first_of("= /");
  if (special != std::string::npos && program[special] == '=')
    return {"Variables go before `opstat`, or after `-- env`."};
  if (program.find(' ') != std::string::npos)
    return {"Give the command without quotes around it, or after `-- sh -c`."};
  return {};
}

std::vector<std::string> hints_for_files(const RunOptions& options, Format format) {
  std::vector<std::string> hints;
  if (const char* promised = format_promised_by(options.output)) {
    hints.push_back(fmt::format("{} is a capture. For {}, give `--format {} --report FILE`.",
                                options.output, promised, promised));
  }
  if (const char* promised = format_promised_by(options.report_file);
      promised && format == Format::kTable) {
    hints.push_back(fmt::format("{} is a table in plain text. For {}, add `--format {}`.",
                                options.report_file, promised, promised));
  }
  return hints;
}

}  // namespace opstat::client
