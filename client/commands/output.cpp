#include "client/commands/output.h"

#include "os/output_file.h"
#include "os/text.h"

namespace opstat::client {

int complain(const Error& error, int exit_code) {
  static_cast<void>(write_all(STDERR_FILENO, fmt::format("opstat: {}\n", error.message)));
  return exit_code;
}

void print_notes(const std::vector<std::string>& notes) {
  for (const std::string& note : notes) complain({os::printable(note)}, 0);
}

int print_out(std::string_view text) {
  const auto written = write_all(STDOUT_FILENO, text);
  return written ? 0 : complain(written.error(), 1);
}

Result<> write_all(int fd, std::string_view text) {
  const auto written = os::write_fully(fd, text);
  return written ? written : fail_errno("cannot write the report", written.error().code);
}

}  // namespace opstat::client
