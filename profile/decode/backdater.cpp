#include "profile/decode/backdater.h"

#include <utility>

namespace opstat::profile {
namespace {

// Of opstat_expected.
constexpr uint32_t kExpectsInference = 2;

// Its reading stays at the marker's own time.
void backdate(Input& input, InputKind kind, uint64_t marker_ns, Timeline& timeline) {
  Input earlier = input;
  earlier.time = std::min(marker_ns + 1, input.time);
  earlier.kind = kind;
  earlier.after_own_work = false;
  timeline.span_stream(input.tid).push(earlier);
  input.kind = InputKind::kReading;
}

}  // namespace

void Backdater::take(opstat_marker marker, uint64_t before, Input& input, Timeline& timeline) {
  if (marker.kind == OPSTAT_MARK_EXPECT || marker.kind == OPSTAT_MARK_GAP) {
    const uint32_t what = marker.kind == OPSTAT_MARK_EXPECT ? marker.argument : 0;
    what ? timeline.expect(input.tid, input.time) : timeline.expect_nothing(input.tid);
    inference_since_ = what == kExpectsInference ? std::optional(input.time) : std::nullopt;
  } else if (marker.kind == OPSTAT_MARK_BEGIN_EARLIER && before) {
    backdate(input, InputKind::kEarlierBegin, before, timeline);
  } else if (marker.kind == OPSTAT_MARK_ITERATION_BEGIN && inference_since_) {
    backdate(input, InputKind::kEarlierInferenceBegin, *std::exchange(inference_since_, {}),
             timeline);
  }
}

void Backdater::take_span(const Input& marker, uint64_t age_ns, uint64_t ns, Timeline& timeline) {
  age_ns = std::min(age_ns, marker.time);
  const Input begin = Input::span(marker.time - age_ns, marker.tid, marker.op(), marker.shape(),
                                  std::min(ns, age_ns));
  Timeline::Stream& stream = timeline.span_stream(begin.tid);
  stream.push(begin);
  stream.push({begin.time + begin.span_ns(), begin.tid, InputKind::kSpanEnd});
}

}  // namespace opstat::profile
