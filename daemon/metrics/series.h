// What /metrics shows: sums over the processes of each program, which only ever rise.
#pragma once

#include <array>

#include "daemon/processes/process_description.h"
#include "daemon/trust/users.h"
#include "opstat/v1/report.pb.h"

namespace opstat::daemon {

inline constexpr std::array<uint64_t, 22> kBucketsNs = [] {
  std::array<uint64_t, 22> bounds{1000, 2500, 5000};
  for (size_t index = 3; index < bounds.size(); ++index) bounds[index] = 10 * bounds[index - 3];
  return bounds;
}();

// The processes that share their series. In a pod, the cgroup is left out, since each restart of a
// container gives it another.
struct Program {
  auto operator<=>(const Program&) const = default;

  std::string command;
  std::string cgroup{};
  std::optional<Pod> pod{};
};

struct SeriesKey {
  enum class Kind : uint8_t { kOp, kOutsideOps, kUnattributed, kInference, kPhase };

  auto operator<=>(const SeriesKey&) const = default;

  uid_t user = 0;
  Kind kind = Kind::kOp;
  Program program;
  std::string op{};  // or the phase
  std::string type{};
};

struct Series {
  struct Event {
    auto operator<=>(const Event&) const = default;

    std::string name;
    bool is_cpu_time = false;
    v1::Method method = v1::METHOD_UNSPECIFIED;
  };
  struct Count {
    void add(const Count& other);

    uint64_t value = 0;
    double variance = 0;
    uint64_t partial_calls = 0;
  };

  uint64_t calls = 0;            // the lost ones, for kUnattributed
  uint64_t estimated_calls = 0;  // for kInference, those whose ops were not marked
  uint64_t wall_ns = 0;
  uint64_t tokens = 0;
  std::array<uint64_t, kBucketsNs.size()> calls_up_to{};
  std::map<Event, Count> counts;
  uint64_t seen_ns = 0;
};

class SeriesTable {
 public:
  struct Options {
    bool operator==(const Options&) const = default;

    Users users;
    size_t most_of_user = 1000;
  };

  // Only these events are shown, since a run may give its own any names.
  void configure(Options options, const std::vector<collectors::Event>& events);
  // Adds what the process has counted since the last time. The pointer is only its key.
  void update(const Process* process, uid_t user, ProcessSnapshot& snapshot);
  void forget(const Process* process) { taken_.erase(process); }
  // After all are updated: makes room where a program has long been gone.
  void drop_stale();

  const std::map<SeriesKey, Series>& series() const { return series_; }
  // As the latest process had it.
  const std::map<std::string, bool>& available() const { return available_; }

 private:
  struct Taken {
    std::map<SeriesKey, Series> sums;  // without their methods
    uid_t user = 0;
    Program program;
    bool overflowed = false;
  };

  SeriesKey admit(SeriesKey key, Taken& taken);
  std::map<SeriesKey, Series> read(ProcessSnapshot& snapshot, Taken& taken);
  bool make_room(uid_t user);
  void drop_if(const std::function<bool(const SeriesKey&, const Series&)>& unwanted);

  Options options_;
  std::set<std::string> events_;
  std::map<const Process*, Taken> taken_;
  std::map<SeriesKey, Series> series_;
  std::map<uid_t, size_t> of_users_;
  std::map<std::string, bool> available_;
};

}  // namespace opstat::daemon
