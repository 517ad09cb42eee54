#include "profile/attribute/timeline.h"

#include <utility>

namespace opstat::profile {

uint64_t Timeline::expected_since(uint64_t oldest) {
  std::erase_if(expected_, [&](const auto& entry) { return entry.second < oldest; });
  uint64_t since = UINT64_MAX;
  for (const auto& [tid, time] : expected_) since = std::min(since, time);
  return since;
}

size_t Timeline::backlog() const {
  size_t inputs = 0;
  for (const auto& [key, stream] : streams_) inputs += stream.inputs_.size() - stream.next_;
  return inputs;
}

// A busy stream keeps its memory. An idle one gives it back, and so does one whose backlog is over.
void Timeline::tidy() {
  const auto drop_front = [](auto& all, size_t& next) {
    all.erase(all.begin(), all.begin() + static_cast<ptrdiff_t>(std::exchange(next, 0)));
  };
  for (auto at = streams_.begin(); at != streams_.end();) {
    Stream& stream = at->second;
    const bool idle = stream.inputs_.empty();
    const bool roomy = stream.inputs_.capacity() > 4 * stream.inputs_.size();
    stream.roomy_rounds_ = roomy ? stream.roomy_rounds_ + 1 : 0;
    if (stream.roomy_rounds_ == 4) {
      stream.inputs_.shrink_to_fit();
      stream.readings_.shrink_to_fit();
    }
    if (2 * stream.next_ >= stream.inputs_.size()) {
      drop_front(stream.inputs_, stream.next_);
      drop_front(stream.readings_, stream.next_word_);
    }
    at = idle ? streams_.erase(at) : std::next(at);
  }
}

}  // namespace opstat::profile
