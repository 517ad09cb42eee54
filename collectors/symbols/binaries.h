// The binaries of all counted processes, each open once for each user.
#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "collectors/perf/record.h"
#include "collectors/symbols/binary.h"
#include "os/process_file.h"

namespace opstat::collectors {

class Binaries {
 public:
  using Opener = std::function<Result<os::Fd>(const os::FileRequest&)>;

  explicit Binaries(Opener opener) : opener_(std::move(opener)) {}

  // None if it cannot be opened.
  os::Fd open_file(const os::FileRequest& request) const {
    return opener_(request).value_or(os::Fd());
  }
  std::shared_ptr<Binary> find(uint32_t pid, uid_t owner, const MappedCode& code,
                               std::string_view path);

  // Has its spin functions looked for, in the background.
  void study(const std::shared_ptr<Binary>& binary);

 private:
  void work(const std::stop_token& stop);

  Opener opener_;
  std::map<std::tuple<uid_t, uint64_t, uint64_t, std::string>, std::weak_ptr<Binary>> open_;
  size_t tidy_at_ = 0;
  std::mutex mutex_;
  std::condition_variable_any wanted_;
  std::deque<std::weak_ptr<Binary>> to_study_;
  std::jthread student_;
};

}  // namespace opstat::collectors
