// Captures, through to every format. Changed bytes would rarely pass a record's checksum, so an
// input may also be changes to the records of a good capture.
#include <sys/mman.h>

#include "client/capture/capture.h"
#include "client/capture/file.h"
#include "client/render/formatting.h"
#include "os/output_file.h"
#include "profile/capture/replay.h"
#include "tests/fuzz/target.h"

namespace opstat::fuzz {
namespace {

std::string changed_capture(Bytes& bytes) {
  static const std::vector<std::string> kGood = [] {
    std::vector<std::string> all;
    const auto read =
        client::read_records(TEST_DATA "/captures/version-1.opstat", [&](const v1::Record& record) {
          all.push_back(record.SerializeAsString());
          return Result<>();
        });
    expect(read.has_value(), "the good capture opens");
    return all;
  }();
  std::vector<std::string> records = kGood;
  while (!bytes.empty()) {
    std::string& record = records[bytes.next() % records.size()];
    const uint8_t way = bytes.next();
    const size_t at = bytes.next<uint16_t>() % (record.size() + 1);
    if (way == 0) record = kGood[at % kGood.size()];
    if (way == 1) record += bytes.take(bytes.next());  // later fields are merged in
    if (way > 1) bytes.take(way % 4 + 1).copy(record.data() + at, record.size() - at);
  }
  std::string file = client::capture_header();
  for (const std::string& record : records) file += client::framed(record);
  return file;
}

const Target kCapture("capture", [](Bytes bytes) {
  const uint8_t way = bytes.next();
  const os::Fd file(memfd_create("capture", MFD_CLOEXEC));
  const std::string whole =
      way % 4 ? changed_capture(bytes)
              : client::capture_header().substr(0, way / 4).append(bytes.take(SIZE_MAX));
  expect(os::write_fully(file.get(), whole).has_value(), "it can be written");
  using client::Format;
  client::Query query;
  query.format =
      std::array{Format::kTable, Format::kJson, Format::kCsv, Format::kMarkdown}[way >> 2 & 3];
  if (way >> 4 & 7) query.by = &client::breakdowns()[way >> 4 & 7];
  query.tree = way >> 7;
  if (way % 4 == 2 && query.format == Format::kMarkdown) query.format = Format::kHtml;
  if (way % 4 == 2 && way >> 4 < 2) query.tail = 90;
  if (way % 4 == 3) query.format = client::kFormats[way / 4 % client::kFormats.size()].format;
  if (query.format == Format::kPprof) query.by = client::kByLine;
  profile::Replay replay = client::needs_traces(query.format) ? profile::Replay(client::tracing())
                                                              : client::replay_for(query);
  if (!client::read_records(fmt::format("/proc/self/fd/{}", file.get()),
                            [&](const v1::Record& record) { return replay.add(record); }))
    return;
  const auto made =
      client::format_report(query, client::report_of(replay, query), client::traces_of(replay));
  expect(!made || query.format == Format::kPprof || made->bytes.find('\x1b') == std::string::npos,
         "no name controls the terminal");
});

}  // namespace
}  // namespace opstat::fuzz
