// Makes a report from a capture's records, in the memory that a daemon would need for it.
#pragma once

#include <functional>

#include "opstat/v1/capture.pb.h"
#include "os/error.h"
#include "profile/report/describe.h"

namespace opstat::profile {

class Replay {
 public:
  enum class CodeDetail : uint8_t { kNone, kSymbols, kLines };

  // One process, as far as the records have come.
  struct Track {
    std::optional<v1::Record::State> state;
    Names names;
    v1::Record::Window window;
    uint64_t end_ns = 0;
    std::map<uint32_t, v1::Thread> threads;
    std::unordered_map<CodeId, v1::Code> code;
    std::unique_ptr<Aggregator> aggregator;  // from its window on
    std::vector<std::unique_ptr<CallSink>> listeners;

    template <typename Sink>
    Sink* find_listener() const {
      for (const auto& listener : listeners) {
        if (auto* found = dynamic_cast<Sink*>(listener.get())) return found;
      }
      return nullptr;
    }
  };
  using MakeListener = std::function<std::unique_ptr<CallSink>(const Track&)>;

  Replay() = default;
  // One whose calls go only to the listener, and to no report.
  explicit Replay(MakeListener make_listener) : sums_calls_(false) {
    add_listener(std::move(make_listener));
  }
  // Before the first record. Each process gets a sink of its own from it.
  void add_listener(MakeListener make) { make_listeners_.push_back(std::move(make)); }

  // The error says how the record is wrong.
  Result<> add(const v1::Record& record);
  bool is_whole() const { return end_.has_value(); }
  int64_t unix_ns_of(uint64_t time) const {
    return static_cast<int64_t>(
        static_cast<uint64_t>(start_ ? start_->report().start_unix_ns() : 0) + time - start_ns());
  }
  uint64_t start_ns() const { return start_ ? start_->clock_ns() : 0; }

  const std::map<uint32_t, Track>& tracks() const { return tracks_; }

  // Has a process for each track with a state and an aggregator, in their order.
  v1::Report report(CodeDetail detail, const RowChoice& rows = {});

 private:
  Result<> add_to(Track& track, const v1::Record& record);

  std::vector<MakeListener> make_listeners_;
  bool sums_calls_ = true;
  std::optional<v1::Record::Start> start_;
  std::optional<v1::Record::End> end_;
  std::map<uint32_t, Track> tracks_;
};

}  // namespace opstat::profile
