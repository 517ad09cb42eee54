#include "profile/decode/account_reader.h"

#include <utility>

namespace opstat::profile {

void AccountReader::take(opstat_marker marker, std::span<const uint64_t> words, uint64_t time,
                         uint32_t tid, const Session& session, Timeline& timeline,
                         Timeline::Stream& stream) {
  // A marker that takes longer was off its CPU, and is taken to have cost as much as the last.
  constexpr uint32_t kLongestMarkerNs = 100'000;
  const bool was_preempted = marker.argument > kLongestMarkerNs;
  if (!was_preempted) marker_ns_ = marker.argument;

  const uint64_t used_ns = minus_or_zero(words[1], std::exchange(cpu_ns_, words[1]) + marker_ns_);
  if (const auto since = std::exchange(idle_since_, std::nullopt); since && *since + 2 < time) {
    Timeline::Stream& spins = timeline.sample_stream(tid);
    spins.push({*since + 1, tid, InputKind::kSpinBegin});
    spins.push({*since + 1 + std::min(used_ns, time - *since - 2), tid, InputKind::kSpinEnd});
  }

  for (size_t at = 4; at + 1 < words.size(); at += 2) {
    if (session.has_worker(words[at]))
      stream.push(Input::worker_account(time, static_cast<uint32_t>(words[at]), words[at + 1]));
  }
  stream.push(Input::own_account(time, tid, {words[0], words[1]}, marker_ns_,
                                 (marker.flags & OPSTAT_AFTER_OWN_WORK) != 0));
  if (words.size() >= 4) {
    stream.push(
        Input::process_account(time, tid, {words[2], words[3]}, was_preempted && words.size() > 4));
  }
}

}  // namespace opstat::profile
