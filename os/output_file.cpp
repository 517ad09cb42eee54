#include "os/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "os/text.h"

namespace opstat::os {

Result<> write_fully(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(fd, bytes.data(), bytes.size()));
    if (written < 0) return fail(Error{std::generic_category().message(errno), errno});
    bytes.remove_prefix(static_cast<size_t>(written));
  }
  return {};
}

bool is_same_file(int one, int other) {
  struct stat first {};
  struct stat second {};
  return fstat(one, &first) == 0 && fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

Result<OutputFile> OutputFile::open(const std::string& path) {
  OutputFile file;
  file.path_ = path;
  const std::string failure = "cannot write to " + printable(path);
  file.fd_ = Fd(path == "-" ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)
                            : ::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!file.fd_ && errno == ENOENT) {
    file.fd_ = Fd(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
    file.made_ = true;
    // What is removed if it stays empty must be the file, and not a link to it.
    if (file.fd_ && std::filesystem::is_symlink(path))
      file.path_ = std::filesystem::canonical(path);
  }
  struct stat status {};
  if (!file.fd_ || fstat(file.fd(), &status) != 0) return fail_errno(failure);
  if (file.made_ || !S_ISREG(status.st_mode) || is_same_file(file.fd(), STDOUT_FILENO)) return file;

  std::error_code error;
  file.replaces_ = std::filesystem::canonical(path, error);
  if (error) return fail_errno(failure, error.value());
  file.path_ = file.replaces_ + ".part-XXXXXX";
  Fd part(mkostemp(file.path_.data(), O_CLOEXEC));
  if (!part) return fail_errno("cannot make a file beside " + printable(path) + " to replace it");
  fchmod(part.get(), status.st_mode & ACCESSPERMS);
  file.fd_ = std::move(part);
  file.made_ = true;
  return file;
}

OutputFile::~OutputFile() {
  if (fd_ && made_ && lseek(fd(), 0, SEEK_CUR) == 0) unlink(path_.c_str());
}

Result<> OutputFile::write(std::string_view bytes) {
  bytes_ += bytes.size();
  return write_fully(fd(), bytes).map_error([&](const Error& error) {
    return Error{fmt::format("cannot write to {}: {}", printable(path_), error.message),
                 error.code};
  });
}

Result<> OutputFile::commit() {
  if (replaces_.empty()) return {};
  if (fsync(fd()) != 0 || rename(path_.c_str(), replaces_.c_str()) != 0)
    return fail_errno(
        fmt::format("cannot replace {} by {}", printable(replaces_), printable(path_)));
  return {};
}

}  // namespace opstat::os
