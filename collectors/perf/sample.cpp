#include "collectors/perf/sample.h"

#include <linux/perf_event.h>

#include <array>
#include <bit>
#include <cstring>

namespace opstat::collectors {
namespace {

// Each of these is one word. They are in the kernel's order, which is not that of their bits.
constexpr std::array<uint64_t, 9> kInSample{
    PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_IP,   PERF_SAMPLE_TID,
    PERF_SAMPLE_TIME,       PERF_SAMPLE_ADDR, PERF_SAMPLE_ID,
    PERF_SAMPLE_STREAM_ID,  PERF_SAMPLE_CPU,  PERF_SAMPLE_PERIOD};
constexpr std::array<uint64_t, 6> kInSampleId{PERF_SAMPLE_TID, PERF_SAMPLE_TIME,
                                              PERF_SAMPLE_ID,  PERF_SAMPLE_STREAM_ID,
                                              PERF_SAMPLE_CPU, PERF_SAMPLE_IDENTIFIER};

template <size_t kFields>
constexpr uint64_t mask_of(const std::array<uint64_t, kFields>& order) {
  uint64_t mask = 0;
  for (const uint64_t field : order) mask |= field;
  return mask;
}

size_t bytes_of(uint64_t fields) { return 8 * static_cast<size_t>(std::popcount(fields)); }

SampleFields read_fields(const std::byte* next, uint64_t sample_type,
                         std::span<const uint64_t> order) {
  SampleFields fields;
  for (const uint64_t field : order) {
    if (!(sample_type & field)) continue;
    if (field == PERF_SAMPLE_IDENTIFIER || field == PERF_SAMPLE_ID)
      std::memcpy(&fields.id, next, 8);
    if (field == PERF_SAMPLE_IP) std::memcpy(&fields.address, next, 8);
    if (field == PERF_SAMPLE_TID) std::memcpy(&fields.pid, next, 4);
    if (field == PERF_SAMPLE_TID) std::memcpy(&fields.tid, next + 4, 4);
    if (field == PERF_SAMPLE_TIME) std::memcpy(&fields.time, next, 8);
    if (field == PERF_SAMPLE_PERIOD) std::memcpy(&fields.period, next, 8);
    next += 8;
  }
  return fields;
}

}  // namespace

std::optional<SampleFields> parse_sample(std::span<const std::byte> body, uint64_t sample_type) {
  if (sample_type & ~mask_of(kInSample) || body.size() != bytes_of(sample_type))
    return std::nullopt;
  return read_fields(body.data(), sample_type, kInSample);
}

std::optional<SampleFields> take_sample_id(std::span<const std::byte>& body, uint64_t sample_type) {
  const size_t bytes = bytes_of(sample_type & mask_of(kInSampleId));
  if (body.size() < bytes) return std::nullopt;
  body = body.first(body.size() - bytes);
  return read_fields(body.data() + body.size(), sample_type, kInSampleId);
}

}  // namespace opstat::collectors
