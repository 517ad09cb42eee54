#pragma once

#include <map>
#include <optional>
#include <string>

namespace opstat::v1 {
class Process;
}

namespace opstat::daemon {

struct ThreadFacts {
  std::string name;
  bool marks = false;
  uint64_t read_by = 0;                 // an opstat_read_by
  std::optional<std::string> left_out;  // why the daemon gave it no counters or no ring
};

// What a report says of a process's threads, those that have ended too.
class ThreadList {
 public:
  static constexpr size_t kMostListed = 32'768;

  // Past the limit, the facts are kept nowhere.
  ThreadFacts& operator[](uint32_t tid);
  size_t size() const { return threads_.size(); }

  // Lists them, and notes any that lack something.
  void describe(v1::Process& out) const;

 private:
  std::map<uint32_t, ThreadFacts> threads_;
  ThreadFacts unlisted_;
};

}  // namespace opstat::daemon
