// Every way to cut or change a capture's file.
#include <sys/mman.h>

#include "client/capture/file.h"
#include "opstat/v1/capture.pb.h"
#include "os/output_file.h"
#include "tests/catch.h"

namespace opstat::client {
namespace {

Result<size_t> count_records(std::string_view bytes) {
  const os::Fd file(memfd_create("capture", MFD_CLOEXEC));
  size_t records = 0;
  const auto count = [&](const v1::Record& /*record*/) -> Result<> {
    ++records;
    return {};
  };
  return os::write_fully(file.get(), bytes)
      .and_then([&] { return read_records(fmt::format("/proc/self/fd/{}", file.get()), count); })
      .map([&] { return records; });
}

std::string record_with(const std::string& label) {
  v1::Record record;
  record.mutable_names()->add_labels(label);
  return framed(record.SerializeAsString());
}

}  // namespace

TEST_CASE("A file that is cut at any byte gives its whole records") {
  std::string bytes = capture_header();
  std::vector<size_t> ends;
  // The last packs so well that it is padded.
  for (const size_t length : {0U, 10U, 1000U, 100'000U})
    ends.push_back((bytes += record_with(std::string(length, 'x'))).size());
  for (size_t size = 1; size <= bytes.size(); ++size) {
    const auto whole = std::upper_bound(ends.begin(), ends.end(), size) - ends.begin();
    REQUIRE(count_records(bytes.substr(0, size)).value() == static_cast<size_t>(whole));
  }
}

TEST_CASE("No changed byte passes for another record, or for a cut") {
  const std::string bytes = capture_header() + record_with("a name") + record_with("another");
  for (size_t at = 0; at < bytes.size(); ++at) {
    INFO("byte " << at);
    std::string changed = bytes;
    changed[at] = static_cast<char>(~changed[at]);
    const auto read = count_records(changed);
    REQUIRE(!read);
    REQUIRE(read.error().message.find(at < 8 ? "not an opstat capture" : "at byte") !=
            std::string::npos);
  }
}

}  // namespace opstat::client
