#include "os/procfs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "os/text.h"

namespace opstat::os {
namespace {

std::string task_path(uint32_t pid, uint32_t tid, std::string_view file) {
  return fmt::format("/proc/{}/task/{}/{}", pid, tid, file);
}

// The numbers on one line of a status file.
std::vector<uint32_t> status_numbers(uint32_t pid, uint32_t tid, std::string_view key) {
  const std::string status = read_file(task_path(pid, tid, "status")).value_or("");
  std::vector<uint32_t> numbers;
  for (const std::string_view line : split(status, '\n')) {
    if (!line.starts_with(key)) continue;
    for (const std::string_view field : split(line, '\t')) {
      if (const auto number = parse_number(field))
        numbers.push_back(static_cast<uint32_t>(*number));
    }
  }
  return numbers;
}

}  // namespace

std::optional<std::string> read_file(const Fd& file, size_t most_bytes) {
  std::string text;
  std::array<char, 4096> buffer{};
  while (text.size() <= most_bytes) {
    const ssize_t got =
        pread(file.get(), buffer.data(), buffer.size(), static_cast<off_t>(text.size()));
    if (got < 0) break;
    if (got == 0) return std::string(trim(text));
    text.append(buffer.data(), static_cast<size_t>(got));
  }
  return std::nullopt;
}

std::optional<std::string> read_file(const std::string& path) {
  return read_file(Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC)), SIZE_MAX);
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator at(path, error), end; !error && at != end;
       at.increment(error)) {
    names.push_back(at->path().filename());
  }
  return names;
}

std::optional<TaskStat> task_stat(uint32_t pid, uint32_t tid) {
  const std::string text = read_file(task_path(pid, tid, "stat")).value_or("");
  const size_t open = text.find('(');
  const size_t close = text.rfind(") ");  // the name may hold brackets itself
  if (close == std::string::npos) return std::nullopt;
  const auto fields = split(std::string_view(text).substr(close + 2), ' ');
  if (fields.size() < 20) return std::nullopt;
  constexpr uint64_t kExiting = 4;  // PF_EXITING
  return TaskStat{valid_utf8(text.substr(open + 1, close - open - 1)),
                  fields[0][0],
                  static_cast<uint32_t>(parse_number(fields[1]).value_or(0)),
                  parse_number(fields[19]).value_or(0),
                  (parse_number(fields[6]).value_or(0) & kExiting) != 0,
                  parse_number(fields[11]).value_or(0) + parse_number(fields[12]).value_or(0)};
}

std::optional<ProcessUsage> usage_of(uint32_t pid) {
  clockid_t clock = 0;
  timespec cpu{};
  if (clock_getcpuclockid(static_cast<pid_t>(pid), &clock) != 0 || clock_gettime(clock, &cpu) != 0)
    return std::nullopt;
  const std::string text = read_file("/proc/" + std::to_string(pid) + "/stat").value_or("");
  const size_t close = text.rfind(") ");
  if (close == std::string::npos) return std::nullopt;
  const auto fields = split(std::string_view(text).substr(close + 2), ' ');
  if (fields.size() < 20) return std::nullopt;
  const auto number = [&](size_t field) { return parse_number(fields[field]).value_or(0); };
  return ProcessUsage{number(19), number(7) + number(9),
                      static_cast<uint64_t>(cpu.tv_sec * 1'000'000'000 + cpu.tv_nsec)};
}

std::optional<uid_t> user_of(uint32_t tid) {
  const auto uids = status_numbers(tid, tid, "Uid:");
  if (uids.size() < 2) return std::nullopt;
  return uids[1];
}

std::optional<uid_t> who_may_inspect(uint32_t pid) {
  struct stat status {};
  if (stat(task_path(pid, pid, "maps").c_str(), &status) != 0) return std::nullopt;
  return status.st_uid;
}

std::vector<uint32_t> ids_of(uint32_t pid) { return status_numbers(pid, pid, "NSpid:"); }

uint32_t own_pid_of(uint32_t pid) {
  const auto ids = ids_of(pid);
  return ids.empty() ? pid : ids.back();
}

std::string cgroup_of(uint32_t pid) {
  const std::string lines = read_file(task_path(pid, pid, "cgroup")).value_or("");
  std::string_view best;
  for (const std::string_view line : split(lines, '\n')) {
    const std::string_view path = line.substr(std::min(line.find('/'), line.size()));
    if (best.size() <= 1 || (line.starts_with("0::") && path.size() > 1)) best = path;
  }
  return valid_utf8(best);
}

std::vector<uint32_t> threads_of(uint32_t pid) {
  std::vector<uint32_t> tids;
  for (const std::string& name : list_folder(fmt::format("/proc/{}/task", pid))) {
    if (const auto tid = parse_number(name)) tids.push_back(static_cast<uint32_t>(*tid));
  }
  return tids;
}

bool any_thread(uint32_t pid, const std::function<bool(uint32_t)>& will_do) {
  return will_do(pid) || std::ranges::any_of(threads_of(pid), [&](uint32_t tid) {
           return tid != pid && will_do(tid);
         });
}

size_t thread_count(uint32_t pid) {
  struct stat status {};
  const bool lives = stat(fmt::format("/proc/{}/task", pid).c_str(), &status) == 0;
  return lives && status.st_nlink > 2 ? status.st_nlink - 2 : 0;
}

std::vector<uint32_t> children_of(uint32_t pid) {
  std::vector<uint32_t> pids;
  const std::string list = read_file(task_path(pid, pid, "children")).value_or("");
  for (const std::string_view word : split(list, ' ')) {
    if (const auto child = parse_number(word)) pids.push_back(static_cast<uint32_t>(*child));
  }
  return pids;
}

bool is_process(uint32_t pid) { return open_pidfd(pid).has_value() && thread_count(pid) > 0; }

bool has_thread(uint32_t pid, uint32_t tid) {
  return access(task_path(pid, tid, "").c_str(), F_OK) == 0;
}

std::optional<uint32_t> find_thread(uint32_t pid, uint32_t own_tid) {
  const auto matches = [&](uint32_t tid) {
    const auto ids = status_numbers(pid, tid, "NSpid:");
    return !ids.empty() && ids.back() == own_tid;
  };
  if (matches(own_tid)) return own_tid;
  if (ids_of(pid).size() < 2) return std::nullopt;
  const std::vector<uint32_t> tids = threads_of(pid);
  const auto found = std::find_if(tids.rbegin(), tids.rend(), matches);  // it is likely to be new
  if (found == tids.rend()) return std::nullopt;
  return *found;
}

Result<Fd> open_pidfd(uint32_t pid) {
  Fd fd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  if (!fd) return fail_errno("cannot follow the process");
  return fd;
}

std::vector<int> parse_ranges(std::string_view list) {
  std::vector<int> numbers;
  for (const std::string_view range : split(list, ',')) {
    const auto ends = split(range, '-');
    const auto first = parse_number(ends.front());
    const auto last = parse_number(ends.back());
    if (!first || !last) continue;
    for (uint64_t n = *first; n <= *last; ++n) numbers.push_back(static_cast<int>(n));
  }
  return numbers;
}

std::vector<int> online_cpus() {
  return parse_ranges(read_file("/sys/devices/system/cpu/online")
                          .value_or(fmt::format("0-{}", sysconf(_SC_NPROCESSORS_ONLN) - 1)));
}

std::string program_folder() {
  std::error_code error;
  return std::filesystem::read_symlink("/proc/self/exe", error).parent_path();
}

}  // namespace opstat::os
