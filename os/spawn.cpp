#include "os/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "os/fd.h"

namespace opstat::os {

Result<pid_t> spawn(const std::vector<std::string>& command, const SpawnOptions& options) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  // Copies above the targets, so that one does not overwrite another's source.
  std::vector<Fd> copies;
  int target = 3;
  for (const int fd : options.fds) {
    copies.emplace_back(fcntl(fd, F_DUPFD_CLOEXEC, 3 + static_cast<int>(options.fds.size())));
    posix_spawn_file_actions_adddup2(&actions, copies.back().get(), target++);
  }
  if (options.background) {
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  }
  pid_t pid = 0;
  const int code = posix_spawnp(&pid, command.front().c_str(), &actions, &attributes,
                                c_strings(command).data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (code != 0) return fail_errno("cannot start " + command.front(), code);
  return pid;
}

int wait_for(pid_t pid) {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  return status;
}

std::vector<char*> c_strings(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace opstat::os
