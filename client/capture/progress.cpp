#include "client/capture/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <utility>

#include "os/clock.h"
#include "os/output_file.h"
#include "os/text.h"

namespace opstat::client {

Progress::Progress() : next_ns_(os::now_ns() + os::kSecond / 2) {}

bool Progress::is_due() const { return os::now_ns() >= next_ns_; }

void Progress::show(std::string_view text) {
  if (is_due()) show_now(text);
}

void Progress::show_now(std::string_view text) {
  next_ns_ = os::now_ns() + os::kSecond / 10;
  // Only on a terminal, and not in its background, where it would write over what is being typed.
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);  // -1 if the terminal is not our own
  if (!isatty(STDERR_FILENO) || (foreground != -1 && foreground != getpgrp())) return;
  winsize size{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  const std::string line = os::shorten(text, size.ws_col > 10 ? size.ws_col - 1U : 79);
  shown_ = os::write_fully(STDERR_FILENO, "\r" + line + "\x1b[K").has_value();
}

void Progress::clear() {
  if (std::exchange(shown_, false)) static_cast<void>(os::write_fully(STDERR_FILENO, "\r\x1b[K"));
}

}  // namespace opstat::client
