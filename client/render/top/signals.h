// Turns signals, and news from other threads, into one descriptor that the screen's loop waits on.
#pragma once

#include <csignal>
#include <map>

namespace opstat::client::top {

// One at a time. It puts the former handlers back.
class Signals {
 public:
  // A crash calls `last_words` from its handler, and then takes its course.
  explicit Signals(void (*last_words)());
  ~Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;

  // Whether it has come since the last time that this was asked.
  static bool take(int number);
  // Stops the process as Ctrl-Z would have, and returns when it goes on.
  static void suspend();

 private:
  std::map<int, struct sigaction> before_;
};

// Readable after a signal or a call of wake(), until clear_wakes().
int wake_descriptor();
void wake();
void clear_wakes();

}  // namespace opstat::client::top
