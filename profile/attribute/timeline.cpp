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
  for (auto at = streams_.begin(); at != streams_.end();) {
    Stream& stream = at->second;
    const bool idle = stream.inputs_.size() == 0;
    const bool roomy = stream.inputs_.capacity() > 4 * stream.inputs_.size();
    stream.roomy_rounds_ = roomy ? stream.roomy_rounds_ + 1 : 0;
    if (stream.roomy_rounds_ == 16) {
      stream.inputs_.shrink_to_fit();
      stream.readings_.shrink_to_fit();
    }
    if (2 * stream.next_ >= stream.inputs_.size()) {
      stream.inputs_.drop_front(std::exchange(stream.next_, 0));
      std::vector<uint64_t>& words = stream.readings_;
      words.erase(words.begin(),
                  words.begin() + static_cast<ptrdiff_t>(std::exchange(stream.next_word_, 0)));
    }
    at = idle ? streams_.erase(at) : std::next(at);
  }
}

}  // namespace opstat::profile
