// Calls that are summed by all their keys at once, so that each costs one look-up, not five. The
// cross product has no bound, so a batch is emptied into Tables when it is full.
#pragma once

#include <unordered_map>

#include "profile/aggregate/tables.h"

namespace opstat::profile {

class Batch {
 public:
  Batch(size_t events, const Names& names, Tables& tables)
      : events_(events), names_(names), tables_(tables) {}

  void add(const Call& call);
  void add(const PlainCalls& calls);
  void add(const Remainder& remainder);
  void add(const Sample& sample) { tables_.add(sample); }
  void add(const Tables& tables) { tables_.merge(tables); }

  // Moves all into the tables.
  void flush();
  void set_events(size_t events);

 private:
  static constexpr size_t kMostCells = 16'384;
  static constexpr size_t kMostRecent = 131'072;

  enum class Part : uint8_t { kCaller, kAboveHelp, kThreadOnly };
  struct Key {
    Site site;
    uint32_t tid = 0;
    Part part = Part::kCaller;

    bool operator==(const Key&) const = default;
  };
  struct Hash {
    size_t operator()(const Key& key) const noexcept;
  };

  // The latest plain calls on one path, in two cache lines and with no pointer to follow.
  struct alignas(64) Recent {
    static constexpr uint32_t kUnused = ~0U;

    Histogram::Window wall_ns;
    uint64_t nested_wall_ns = 0;
    uint64_t self_cpu_ns = 0;
    uint64_t nested_cpu_ns = 0;
    LabelId shape = kNoLabel;
    uint32_t context = kUnused;
  };
  static_assert(sizeof(Recent) == 128);

  // Of one thread.
  struct Lane {
    uint32_t context = Recent::kUnused;  // its latest
    std::vector<Recent> recent;          // by path
    std::vector<Row*> cells;             // of those, once a call has not fitted its window
  };

  Row& cell(const Key& key);
  Row& cell_of(const Recent& recent, PathId path);
  void empty(Recent& recent, PathId path);
  void flush_cell(const Key& key, Row& cell);
  void flush_if_full() {
    if (cells_.size() >= kMostCells || contexts_.size() >= kMostCells ||
        recent_count_ >= kMostRecent)
      flush();
  }

  size_t events_;
  const Names& names_;
  Tables& tables_;
  std::unordered_map<Key, Row, Hash> cells_;
  std::unordered_map<uint32_t, Lane> lanes_;
  size_t recent_count_ = 0;
  std::vector<PlainCalls::Context> contexts_;
};

}  // namespace opstat::profile
