#include "daemon/processes/flight_recorder.h"

#include <utility>

namespace opstat::daemon {
namespace {

// About a million plain calls. More would slow the daemon down, to be dropped within seconds.
constexpr size_t kMostBytesInSecond = size_t{8} << 20;

}  // namespace

// The largest gives way. But ended processes have at most half, and the earliest of them goes
// first.
void FlightBudget::make_room() {
  while (bytes_ > most_bytes_) {
    FlightRecorder* largest = nullptr;
    FlightRecorder* earliest_ended = nullptr;
    size_t of_ended = 0;
    for (FlightRecorder* each : recorders_) {
      if (!largest || each->bytes_ > largest->bytes_) largest = each;
      if (!each->finished_ || each->blocks_.empty()) continue;
      of_ended += each->bytes_;
      if (!earliest_ended || each->blocks_.back().end_ns < earliest_ended->blocks_.back().end_ns)
        earliest_ended = each;
    }
    if (!largest) return;
    (earliest_ended && of_ended > most_bytes_ / 2 ? earliest_ended : largest)->drop_oldest();
  }
}

FlightRecorder::FlightRecorder(FlightBudget& budget, uint64_t start_ns)
    : budget_(budget),
      since_ns_(start_ns),
      encoder_(0, start_ns, [this](profile::Block block) { add(std::move(block)); }),
      lossy_sink_(encoder_, [this](uint64_t time) { return has_room(time); }) {
  budget_.recorders_.insert(this);
}

FlightRecorder::~FlightRecorder() {
  budget_.recorders_.erase(this);
  budget_.bytes_ -= bytes_;
}

bool FlightRecorder::has_room(uint64_t time) {
  if (time / os::kSecond > second_) {
    second_ = time / os::kSecond;
    bytes_in_second_ = 0;
  }
  return bytes_in_second_ < kMostBytesInSecond;
}

void FlightRecorder::add(profile::Block block) {
  while (!blocks_.empty() && blocks_.front().end_ns + kKeptNs < block.end_ns) drop_oldest();
  for (size_t* sum : {&bytes_, &bytes_in_second_, &budget_.bytes_}) *sum += block.bytes();
  blocks_.push_back(std::move(block));
  budget_.make_room();
}

void FlightRecorder::drop_oldest() {
  for (size_t* sum : {&bytes_, &budget_.bytes_}) *sum -= blocks_.front().bytes();
  since_ns_ = blocks_.front().end_ns;
  blocks_.pop_front();
}

void FlightRecorder::finish() {
  blocks();
  finished_ = true;
}

const std::deque<profile::Block>& FlightRecorder::blocks() {
  lossy_sink_.flush();
  encoder_.seal();
  return blocks_;
}

}  // namespace opstat::daemon
