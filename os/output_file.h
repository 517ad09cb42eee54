#pragma once

#include <string>

#include "os/error.h"
#include "os/fd.h"

namespace opstat::os {

// A file that is written over a long time. One that exists stays whole until the new one is; a new
// one, a device, a pipe and "-" are written in place, so that a killed writer leaves what it had.
class OutputFile {
 public:
  static Result<OutputFile> open(const std::string& path);
  OutputFile(OutputFile&&) = default;
  OutputFile& operator=(OutputFile&&) = delete;
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  // Removes a file that it made and never wrote to.
  ~OutputFile();

  int fd() const { return fd_.get(); }
  Result<> write(std::string_view bytes);
  uint64_t bytes() const { return bytes_; }
  // Where the bytes are until the commit.
  const std::string& path() const { return path_; }
  Result<> commit();

 private:
  OutputFile() = default;

  Fd fd_;
  std::string path_;
  std::string replaces_;
  bool made_ = false;
  uint64_t bytes_ = 0;
};

// The error has only the cause.
Result<> write_fully(int fd, std::string_view bytes);

// Whether both are open on one file.
bool is_same_file(int one, int other);

}  // namespace opstat::os
