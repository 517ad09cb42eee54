// The fields that the kernel writes for a sample, and at the end of other records. Which of them
// there are follows from the event's `sample_type`, and this is the one place that knows how.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace opstat::collectors {

// A field that the sample_type leaves out is 0.
struct SampleFields {
  uint64_t id = 0;  // of the event that was opened, also for its inherited copies
  uint64_t address = 0;
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint64_t time = 0;
  uint64_t period = 0;
};

// `body` is a PERF_RECORD_SAMPLE without its header. Returns nothing if the fields do not end where
// the body does, or if `sample_type` has one of a length that is not known here.
std::optional<SampleFields> parse_sample(std::span<const std::byte> body, uint64_t sample_type);

// Takes the fields that `sample_id_all` adds off the end of any other record's body.
std::optional<SampleFields> take_sample_id(std::span<const std::byte>& body, uint64_t sample_type);

}  // namespace opstat::collectors
