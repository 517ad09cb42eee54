#include "client/render/top/signals.h"

#include <sys/eventfd.h>

#include <array>
#include <atomic>
#include <cerrno>

namespace opstat::client::top {
namespace {

std::array<std::atomic<bool>, NSIG> pending_signals;
void (*before_crash)() = nullptr;
const std::map<int, struct sigaction>* former_actions = nullptr;

void note_signal(int number) {
  const int error = errno;
  pending_signals[static_cast<size_t>(number)] = true;
  wake();
  errno = error;
}

void crash(int number) {
  sigaction(number, &former_actions->at(number), nullptr);
  before_crash();
  static_cast<void>(raise(number));
}

struct sigaction handle(int number, void (*handler)(int)) {
  struct sigaction action {};
  struct sigaction before {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(number, &action, &before);
  return before;
}

}  // namespace

Signals::Signals(void (*last_words)()) {
  wake_descriptor();  // so that no handler has to make it
  before_crash = last_words;
  former_actions = &before_;
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT, SIGWINCH})
    before_[number] = handle(number, note_signal);
  for (const int number : {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL})
    before_[number] = handle(number, crash);
}

Signals::~Signals() {
  for (const auto& [number, action] : before_) sigaction(number, &action, nullptr);
}

bool Signals::take(int number) {
  return pending_signals[static_cast<size_t>(number)].exchange(false);
}

void Signals::suspend() {
  handle(SIGTSTP, SIG_DFL);
  static_cast<void>(raise(SIGTSTP));
  handle(SIGTSTP, note_signal);
}

int wake_descriptor() {
  static const int descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  return descriptor;
}

void wake() { eventfd_write(wake_descriptor(), 1); }

void clear_wakes() {
  eventfd_t count = 0;
  eventfd_read(wake_descriptor(), &count);
}

}  // namespace opstat::client::top
