#pragma once

#include <string>
#include <utility>

#include "os/error.h"

namespace opstat::os {

// A folder in $TMPDIR that goes, with all in it, when this does.
class TempFolder {
 public:
  static Result<TempFolder> make();

  TempFolder(TempFolder&& other) noexcept : path_(std::exchange(other.path_, "")) {}
  ~TempFolder();

  // It is absolute.
  const std::string& path() const { return path_; }

 private:
  explicit TempFolder(std::string path) : path_(std::move(path)) {}

  std::string path_;
};

}  // namespace opstat::os
