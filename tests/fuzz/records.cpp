// The kernel's records, of which a program chooses the names, the paths and the addresses.
#include <linux/perf_event.h>

#include "collectors/perf/record.h"
#include "collectors/symbols/naming.h"
#include "tests/fuzz/reporting.h"

namespace opstat::fuzz {
namespace {

// A header, words that are mostly small, and some text.
std::vector<std::byte> make_record(Bytes& bytes) {
  const perf_event_header header{bytes.next() % 16U, static_cast<uint16_t>(bytes.next() << 8), 0};
  std::string all(reinterpret_cast<const char*>(&header), sizeof header);
  for (int parts = bytes.next() % 24; parts > 0; --parts) {
    const uint32_t word = bytes.number32();
    all += word == 31 ? bytes.take(bytes.next() % 32)
                      : std::string_view(reinterpret_cast<const char*>(&word), sizeof word);
  }
  const auto made = std::as_bytes(std::span(all));
  return {made.begin(), made.end()};
}

const Target kRecords("records", [](Bytes bytes) {
  static collectors::Binaries binaries(
      [](const os::FileRequest&) -> Result<os::Fd> { return fail("none"); });
  collectors::AddressSpace code(binaries, static_cast<uint32_t>(getpid()), 0);
  Reporting viewers;
  viewers.profile.set_locator(&code);
  while (!bytes.empty()) {
    const std::vector<std::byte> raw = make_record(bytes);
    const auto record = collectors::parse_record(raw);
    if (record && record->mapped) code.add(record->input.time, *record->mapped, record->name);
    if (record && !record->mapped)
      viewers.profile.timeline()
          .record_stream(static_cast<uint32_t>(raw.size() % 3))
          .push(record->input);
  }
  viewers.finish();
});

}  // namespace
}  // namespace opstat::fuzz
