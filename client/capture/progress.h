// One line on standard error that tells how far long work has come, if that is a terminal.
#pragma once

#include <cstdint>
#include <string_view>

namespace opstat::client {

class Progress {
 public:
  Progress();
  ~Progress() { clear(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  // Not in the first half second, and then ten times a second at most. It takes os::printable text.
  bool is_due() const;
  void show(std::string_view text);
  void show_now(std::string_view text);
  // Before anything else is written to the terminal.
  void clear();

 private:
  uint64_t next_ns_;
  bool shown_ = false;
};

}  // namespace opstat::client
