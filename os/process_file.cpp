#include "os/process_file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cstring>
#include <map>

namespace opstat::os {
namespace {

using Kind = FileRequest::Kind;

bool is_elf(const Fd& file) {
  std::array<char, 4> magic{};
  return pread(file.get(), magic.data(), magic.size(), 0) == 4 &&
         std::string_view(magic.data(), magic.size()) == "\177ELF";
}

Fd open_under(const std::string& root, const FileRequest& request) {
  const bool binary = request.kind == Kind::kBinary;
  const std::string path =
      binary ? std::string(request.path.data(), strnlen(request.path.data(), request.path.size()))
             : fmt::format("/tmp/perf-{}.map", request.own_pid);
  const Fd folder(open(root.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  // Only found at first, since opening a device or a pipe has effects.
  open_how how{O_PATH | O_CLOEXEC, 0, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
  const Fd found(
      static_cast<int>(syscall(SYS_openat2, folder.get(), path.c_str(), &how, sizeof how)));
  struct stat status {};
  // Not the device too: overlayfs and btrfs give stat another than they give a mapping.
  if (fstat(found.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      (binary ? status.st_ino != request.inode : status.st_uid != request.owner)) {
    return {};
  }
  Fd file(open(fmt::format("/proc/self/fd/{}", found.get()).c_str(),
               O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  return !binary || is_elf(file) ? std::move(file) : Fd();
}

}  // namespace

Result<Fd> open_process_file(const FileRequest& request) {
  const std::string process = fmt::format("/proc/{}", request.pid);
  Fd file;
  const std::map<Kind, const char*> in_proc{
      {Kind::kMaps, "/maps"}, {Kind::kPidNamespace, "/ns/pid"}, {Kind::kUserNamespace, "/ns/user"}};
  if (in_proc.contains(request.kind)) {
    file = Fd(open((process + in_proc.at(request.kind)).c_str(), O_RDONLY | O_CLOEXEC));
  } else if (request.kind == Kind::kBinary || request.kind == Kind::kPerfMap) {
    file = open_under(process + "/root", request);
    // Another namespace's pid names another process's map here.
    if (!file && (request.kind == Kind::kBinary || request.own_pid == request.pid))
      file = open_under("/", request);
  }
  if (!file) return fail_errno("cannot open the process's file", ENOENT);
  return file;
}

}  // namespace opstat::os
