#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "profile/shared_vector.h"

namespace opstat::v1 {
class Process;
}

namespace opstat::daemon {

struct ThreadFacts {
  uint32_t tid = 0;
  std::string name;
  bool marks = false;
  uint64_t read_by = 0;  // an opstat_read_by
  // Why the daemon could not give it these. Each has a field of its own, so that getting one does
  // not hide the lack of another.
  std::optional<std::string> lacks_ring;
  std::optional<std::string> lacks_counters;
  std::optional<std::string> lacked_records;  // at any time
};

// What a report says of a process's threads, those that have ended too.
class ThreadList {
 public:
  static constexpr size_t kMostListed = 32'768;

  // Past the limit, the facts are kept nowhere.
  ThreadFacts& operator[](uint32_t tid);
  size_t size() const { return threads_.size(); }

  const profile::SharedVector<ThreadFacts>& all() const { return threads_; }

 private:
  profile::SharedVector<ThreadFacts> threads_;
  std::unordered_map<uint32_t, size_t> indices_;
  ThreadFacts unlisted_;
};

// Lists them, and notes any that lack something.
void describe_threads(const profile::SharedVector<ThreadFacts>& threads, v1::Process& out);

}  // namespace opstat::daemon
