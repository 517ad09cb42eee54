// The terminal, through ncurses. However the program ends or stops, it is left as it was found.
#pragma once

#include <memory>
#include <optional>

#include "client/render/top/frame.h"
#include "client/render/top/key.h"
#include "client/render/top/signals.h"
#include "os/error.h"

struct screen;

namespace opstat::client::top {

// Whether standard input and output are a terminal that may be able to show a screen.
bool is_interactive();

class Terminal {
 public:
  struct Input {
    std::vector<Key> keys;
    int ending_signal = 0;
  };

  static Result<std::unique_ptr<Terminal>> open();
  Terminal();
  ~Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;

  static Size size();
  // What does not fit is cut off.
  void draw(const ScreenRows& rows) const;
  // For a key, a signal or wake(), but a second at most. It deals with resizing and Ctrl-Z itself.
  static Input wait();

 private:
  Signals signals_;  // first, so that ncurses installs no handlers of its own
  ::screen* screen_ = nullptr;
  bool unicode_ = false;
  std::map<Style, uint32_t> attributes_;
};

}  // namespace opstat::client::top
