#include "client/capture/file.h"

#include <sys/stat.h>
#include <zstd.h>

#include <array>
#include <bit>
#include <cstring>
#include <memory>

#include "opstat/v1/capture.pb.h"
#include "os/text.h"
#include "proto/quiet_protobuf.h"

namespace opstat::client {
namespace {

constexpr std::string_view kMagic = "\x89opstat\n";
constexpr uint32_t kVersion = 1;
constexpr size_t kMostRecordBytes = size_t{4} << 20;
// So that a small file cannot take long to read. The writer pads a record to keep to it.
constexpr size_t kMostRatio = 256;

static_assert(std::endian::native == std::endian::little);

// With its complement, which tells a damaged number from a file that is cut off or newer.
std::string checked(uint32_t number) {
  const auto bytes = std::bit_cast<std::array<char, 8>>(std::array{number, ~number});
  return {bytes.begin(), bytes.end()};
}

class Reader {
 public:
  Reader(FILE* file, std::string name) : file_(file), name_(std::move(name)) {}

  Result<> read_all(const std::function<Result<>(const v1::Record&)>& consume, Progress* progress) {
    Result<bool> more = read_header();
    while (more && *more) {
      more = read_record();
      if (!more || !*more) break;
      if (const auto taken = consume(*record_); !taken) return damaged(taken.error().message);
      if (progress && progress->is_due()) progress->show_now(how_far());
    }
    if (ferror(file_)) return fail_errno("cannot read " + name_);
    return more.map([](bool) {});
  }

 private:
  std::string how_far() const {
    struct stat status {};
    if (fstat(fileno(file_), &status) != 0 || status.st_size == 0)  // a pipe has no size
      return fmt::format("Reading {}: {} MB", name_, offset_ / 1'000'000);
    return fmt::format("Reading {}: {}%", name_,
                       100 * offset_ / static_cast<uint64_t>(status.st_size));
  }

  // These return false where the file ends.
  bool read(size_t count) {
    bytes_.resize(count);
    bytes_.resize(fread(bytes_.data(), 1, count, file_));
    offset_ += bytes_.size();
    return bytes_.size() == count;
  }

  Result<bool> read_number(uint32_t& number) {
    if (!read(8)) return false;
    std::memcpy(&number, bytes_.data(), sizeof number);
    if (bytes_ != checked(number)) return damaged("a length or the version fails its check");
    return true;
  }

  Result<bool> read_header() {
    const bool whole = read(kMagic.size());
    if (bytes_.empty()) return fail("{} is empty", name_);
    if (!kMagic.starts_with(bytes_)) {
      return fail("{} is not an opstat capture{}", name_,
                  bytes_.starts_with('{') ? ", and a JSON report will not do; -o writes one"
                  : bytes_.starts_with("\x1f\x8b")           ? "; it is gzipped"
                  : bytes_.substr(1).starts_with("opstat\r") ? "; its line ends were converted"
                                                             : "");
    }
    uint32_t version = kVersion;
    Result<bool> more = whole ? read_number(version) : false;
    if (!more || version == kVersion) return more;
    return fail("{} is from a newer opstat: its format is version {}, and this one reads {}", name_,
                version, kVersion);
  }

  Result<bool> read_record() {
    record_offset_ = offset_;
    uint32_t size = 0;
    if (auto more = read_number(size); !more || !*more) return more;
    if (size > ZSTD_compressBound(kMostRecordBytes)) return too_large();
    if (!read(size)) return false;
    const size_t packed = ZSTD_findFrameCompressedSize(bytes_.data(), size);
    const auto unpacked = ZSTD_getFrameContentSize(bytes_.data(), size);
    if (ZSTD_isError(packed) || unpacked >= ZSTD_CONTENTSIZE_ERROR ||
        bytes_.find_first_not_of('\0', packed) != std::string::npos)
      return damaged("a record is not a zstd frame that states its size");
    if (unpacked > std::min(kMostRecordBytes, size * kMostRatio)) return too_large();
    unpacked_.resize(unpacked);
    const size_t done =
        ZSTD_decompressDCtx(context_.get(), unpacked_.data(), unpacked, bytes_.data(), packed);
    if (ZSTD_isError(done)) return damaged(os::lower_case(ZSTD_getErrorName(done)));
    arena_.Reset();
    record_ = v1::Record::default_instance().New(&arena_);
    if (!record_->ParseFromString(unpacked_)) return damaged("a record is not protobuf");
    return true;
  }

  tl::unexpected<Error> damaged(std::string_view how) const {
    return fail(
        "{} is damaged at byte {}: {}{}", name_, record_offset_, how,
        record_offset_ ? fmt::format(". `head -c {}` keeps what is before", record_offset_) : "");
  }

  tl::unexpected<Error> too_large() const {
    return fail(
        "{} is refused: the record at byte {} unpacks past the limit of {} MB, or {} times its "
        "size",
        name_, record_offset_, kMostRecordBytes >> 20, kMostRatio);
  }

  FILE* file_;
  std::string name_;
  uint64_t offset_ = 0;
  uint64_t record_offset_ = 0;
  std::string bytes_;
  std::string unpacked_;
  // Each record is parsed into the same pages, which would otherwise be faulted in anew.
  static constexpr size_t kArenaBytes = size_t{8} << 20;
  std::unique_ptr<char[]> pages_ = std::make_unique_for_overwrite<char[]>(kArenaBytes);
  google::protobuf::Arena arena_{pages_.get(), kArenaBytes};
  v1::Record* record_ = nullptr;
  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

}  // namespace

std::string capture_header() { return std::string(kMagic) + checked(kVersion); }

std::string framed(std::string_view record) {
  thread_local const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> kContext(ZSTD_createCCtx(),
                                                                                 ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(kContext.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(kContext.get(), ZSTD_c_checksumFlag, 1);
  std::string frame(ZSTD_compressBound(record.size()), '\0');
  frame.resize(
      ZSTD_compress2(kContext.get(), frame.data(), frame.size(), record.data(), record.size()));
  frame.resize(std::max(frame.size(), record.size() / kMostRatio + 1));
  return checked(static_cast<uint32_t>(frame.size())) + frame;
}

Result<> read_records(const std::string& path,
                      const std::function<Result<>(const v1::Record&)>& consume,
                      Progress* progress) {
  const std::string name = path == "-" ? "standard input" : os::printable(path);
  const std::unique_ptr<FILE, int (*)(FILE*)> file(
      path == "-" ? fdopen(dup(STDIN_FILENO), "re") : fopen(path.c_str(), "re"), fclose);
  if (!file) return fail_errno("cannot read " + name);
  const QuietProtobuf quiet;
  return Reader(file.get(), name).read_all(consume, progress);
}

}  // namespace opstat::client
