#include "client/launch/child.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <cstring>

#include "os/socket.h"
#include "os/spawn.h"
#include "os/text.h"

namespace opstat::client {
namespace {

sigset_t caught_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
    sigaddset(&signals, number);
  return signals;
}

}  // namespace

Result<Child> Child::fork_held(const std::vector<std::string>& command,
                               const std::vector<std::string>& environment) {
  auto sockets = os::socket_pair(SOCK_SEQPACKET);
  if (!sockets) return fail(sockets.error());
  Child child;
  const sigset_t caught = caught_signals();
  pthread_sigmask(SIG_BLOCK, &caught, &child.old_mask_);
  child.pid_ = fork();
  if (child.pid_ < 0) return fail_errno("cannot start the command");
  if (child.pid_ == 0) {
    sockets->first.reset();
    int message = 0;
    if (const auto got = os::receive_message(sockets->second.get(), message); got && got->bytes) {
      pthread_sigmask(SIG_SETMASK, &child.old_mask_, nullptr);
      execvpe(command[0].c_str(), os::c_strings(command).data(), os::c_strings(environment).data());
      message = errno;
      static_cast<void>(os::send_message(sockets->second.get(), message));
    }
    _exit(1);
  }
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));  // if it were ignored, there would be no status
  child.name_ = command[0];
  child.socket_ = std::move(sockets->first);
  return child;
}

Result<int> Child::run(const std::function<void(bool)>& on_exec) {
  int exec_error = 0;
  // A successful exec closes the other end, and sends nothing.
  if (os::send_message(socket_.get(), 0))
    static_cast<void>(os::receive_message(socket_.get(), exec_error));
  if (on_exec) on_exec(exec_error == 0);
  const int status = wait_passing_signals();
  reaper_ = {nullptr, [pid = pid_](void*) { waitpid(pid, nullptr, WNOHANG); }};
  pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
  if (exec_error) return fail_errno("cannot run " + os::printable(name_), exec_error);
  return status;
}

int Child::wait_passing_signals() const {
  const sigset_t caught = caught_signals();
  const timespec no_wait{};
  siginfo_t end{};
  siginfo_t signal{};
  while (waitid(P_PID, static_cast<id_t>(pid_), &end, WEXITED | WNOHANG | WNOWAIT) == 0 &&
         end.si_pid == 0) {
    if (sigwaitinfo(&caught, &signal) < 0 || signal.si_signo == SIGCHLD) continue;
    // The terminal sends its own to the command too.
    if (signal.si_code != SI_KERNEL || signal.si_signo == SIGHUP) kill(pid_, signal.si_signo);
  }
  // What ended the command must not also end us before the report.
  while (sigtimedwait(&caught, &signal, &no_wait) > 0) {
  }
  return end.si_code == CLD_EXITED ? W_EXITCODE(end.si_status, 0) : W_EXITCODE(0, end.si_status);
}

std::string failure_of(int status) {
  if (status == 0) return "";
  if (WIFEXITED(status)) return fmt::format("exit status {}", WEXITSTATUS(status));
  const char* name = sigabbrev_np(WTERMSIG(status));
  return name ? fmt::format("SIG{}", name) : fmt::format("signal {}", WTERMSIG(status));
}

int end_like(int status) {
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  prctl(PR_SET_DUMPABLE, 0);  // our core would overwrite the command's
  static_cast<void>(std::signal(WTERMSIG(status), SIG_DFL));
  static_cast<void>(raise(WTERMSIG(status)));
  return 128 + WTERMSIG(status);
}

}  // namespace opstat::client
