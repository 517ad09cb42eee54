// What /proc and /sys say about processes and CPUs.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "os/error.h"
#include "os/fd.h"

namespace opstat::os {

// Without the white space around it.
std::optional<std::string> read_file(const std::string& path);
std::optional<std::string> read_file(const Fd& file, size_t most_bytes);
std::vector<std::string> list_folder(const std::string& path);

struct TaskStat {
  std::string name;
  char state = '?';
  uint32_t parent = 0;
  uint64_t start_ticks = 0;
  bool exiting = false;
  uint64_t cpu_ticks = 0;  // of 10 ms
};
std::optional<TaskStat> task_stat(uint32_t pid, uint32_t tid);

// Of all the threads that a process has had. They can be read until its parent has waited for it.
struct ProcessUsage {
  uint64_t start_ticks = 0;
  uint64_t faults = 0;
  uint64_t cpu_ns = 0;
};
std::optional<ProcessUsage> usage_of(uint32_t pid);

// The effective user.
std::optional<uid_t> user_of(uint32_t tid);
// The user, unless it is set-uid or has otherwise been closed to that user: then root.
std::optional<uid_t> who_may_inspect(uint32_t pid);
// Its id in our pid namespace, and then in each further one down to its own. None if it has ended.
std::vector<uint32_t> ids_of(uint32_t pid);
// The id that it knows itself by.
uint32_t own_pid_of(uint32_t pid);
// That of version 2, or else the first of version 1 that is not the root.
std::string cgroup_of(uint32_t pid);

std::vector<uint32_t> threads_of(uint32_t pid);
// Tries the first thread before it lists the others, which takes a microsecond or more for each.
bool any_thread(uint32_t pid, const std::function<bool(uint32_t)>& will_do);
// Quicker than listing them.
size_t thread_count(uint32_t pid);
// Those of its first thread.
std::vector<uint32_t> children_of(uint32_t pid);
// False for the id of any thread but a process's first.
bool is_process(uint32_t pid);
bool has_thread(uint32_t pid, uint32_t tid);

// Our id for the thread of `pid` that knows itself as `own_tid`, across pid namespaces.
std::optional<uint32_t> find_thread(uint32_t pid, uint32_t own_tid);

// Readable once the process has ended.
Result<Fd> open_pidfd(uint32_t pid);

// Of a list such as "0-3,8".
std::vector<int> parse_ranges(std::string_view list);
std::vector<int> online_cpus();

// The folder of the running executable.
std::string program_folder();

}  // namespace opstat::os
