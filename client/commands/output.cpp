#include "client/commands/output.h"

#include <unistd.h>

namespace opstat::client {

int complain(const Error& error, int exit_code) {
  static_cast<void>(write_all(STDERR_FILENO, fmt::format("opstat: {}\n", error.message)));
  return exit_code;
}

int print_out(std::string_view text) {
  const auto written = write_all(STDOUT_FILENO, text);
  return written ? 0 : complain(written.error(), 1);
}

Result<> write_all(int fd, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(fd, text.data(), text.size()));
    if (written < 0) return fail_errno("cannot write the report");
    text.remove_prefix(static_cast<size_t>(written));
  }
  return {};
}

}  // namespace opstat::client
