// A capture's calls as CSV, or as one JSON object a line. docs/captures.md has the columns.
#pragma once

#include "profile/capture/replay.h"

namespace opstat::client {

class CallLines {
 public:
  CallLines(bool json, std::function<void(std::string_view)> write)
      : json_(json), write_(std::move(write)) {}

  // Times are from `start_ns`.
  std::unique_ptr<profile::CallSink> sink_for(const profile::Replay::Track& track,
                                              uint64_t start_ns);
  // Gives CSV its header, if no call has.
  void finish();

 private:
  class Sink;

  bool json_;
  std::function<void(std::string_view)> write_;
  std::optional<std::vector<std::string>> events_;  // those of the first process with a call
};

// In quotes, and in ASCII.
std::string json_text(const std::string& text);

}  // namespace opstat::client
