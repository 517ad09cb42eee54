// Makes a report from a capture's records, in the memory that a daemon would need for it.
#pragma once

#include <functional>

#include "opstat/v1/capture.pb.h"
#include "os/error.h"
#include "profile/aggregate/aggregator.h"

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
    std::unique_ptr<CallSink> listener;
  };
  using MakeListener = std::function<std::unique_ptr<CallSink>(const Track&)>;

  enum class Calls : uint8_t { kOnlyToListeners, kToReportToo };

  Replay() = default;
  explicit Replay(MakeListener make_listener, Calls calls = Calls::kOnlyToListeners)
      : make_listener_(std::move(make_listener)), calls_(calls) {}

  // The error says how the record is wrong.
  Result<> add(const v1::Record& record);
  bool is_whole() const { return end_.has_value(); }
  uint64_t start_ns() const { return start_ ? start_->clock_ns() : 0; }

  const std::map<uint32_t, Track>& tracks() const { return tracks_; }

  // Has a process for each track with a state and an aggregator, in their order.
  v1::Report report(CodeDetail detail);

 private:
  Result<> add_to(Track& track, const v1::Record& record);

  MakeListener make_listener_;
  Calls calls_ = Calls::kToReportToo;
  std::optional<v1::Record::Start> start_;
  std::optional<v1::Record::End> end_;
  std::map<uint32_t, Track> tracks_;
};

}  // namespace opstat::profile
