#include "adapters/iree/profile.h"

#include <utility>

#include "adapters/common/choice.h"

namespace opstat::adapters::iree {
namespace {

constexpr size_t kFileHeaderBytes = 24;
constexpr size_t kRecordHeaderBytes = 104;
constexpr size_t kLargestRecord = 256 << 20;

// 0 past the end, as for a field that an older writer lacks.
template <typename Number>
Number field(std::string_view bytes, size_t offset) {
  Number number = 0;
  if (offset + sizeof number <= bytes.size()) std::memcpy(&number, &bytes[offset], sizeof number);
  return number;
}

std::string_view part(std::string_view bytes, size_t offset, size_t size) {
  offset = std::min(offset, bytes.size());
  return {bytes.data() + offset, std::min(size, bytes.size() - offset)};
}

// Each starts with its own length.
template <typename Visit>
void for_each_item(std::string_view payload, Visit&& visit) {
  while (const auto bytes = field<uint32_t>(payload, 0)) {
    visit(part(payload, 0, bytes));
    payload = part(payload, bytes, SIZE_MAX);
  }
}

}  // namespace

bool Profile::starts_with(std::string_view bytes) {
  // The header is written again at the end, with the file's length.
  if (bytes.size() < kFileHeaderBytes || !bytes.starts_with("IRPF") || field<uint64_t>(bytes, 16))
    return false;
  if (field<uint16_t>(bytes, 4) == 1 && field<uint32_t>(bytes, 8) == bytes.size()) return true;
  complain("this IREE's profile is not of format 1, as that of 3.14 is; no dispatch is marked");
  return false;
}

bool Profile::add(std::string_view bytes) {
  if (!std::exchange(started_, true)) {
    opstat_runtime("IREE", "");
    opstat_expect(OPSTAT_EXPECT_INFERENCE);
    return true;
  }
  // No write has parts of two records.
  if (record_.size() + bytes.size() <= kLargestRecord && record_.append(bytes)) {
    const std::string_view record(record_.begin(), record_.size());
    if (record.size() < kRecordHeaderBytes || record.size() < field<uint64_t>(record, 0))
      return true;
    record_.clear();
    if (read_record(record)) return true;
  }
  opstat_expect(OPSTAT_EXPECT_NOTHING);
  started_ = false;
  record_.clear();
  functions_.clear();
  return false;
}

bool Profile::read_record(std::string_view record) {
  constexpr uint16_t kSessionEnd = 3;
  const size_t header_bytes = field<uint32_t>(record, 56);
  const std::string_view type = part(record, header_bytes, field<uint32_t>(record, 60));
  const std::string_view payload = part(
      record, header_bytes + type.size() + field<uint32_t>(record, 64), field<uint64_t>(record, 8));
  if (type.ends_with(".executable-functions")) read_functions(payload);
  if (type.ends_with(".host-execution-events")) read_events(payload, field<uint64_t>(record, 88));
  return field<uint16_t>(record, 100) != kSessionEnd;
}

void Profile::read_functions(std::string_view payload) {
  for_each_item(payload, [&](std::string_view item) {
    const size_t name_bytes = std::min<size_t>(field<uint32_t>(item, 44), item.size());
    functions_.append(
        std::array{Function{field<uint64_t>(item, 8), field<uint32_t>(item, 16),
                            define_dispatch(part(item, item.size() - name_bytes, name_bytes))}});
  });
  std::sort(functions_.begin(), functions_.end(), [](const Function& a, const Function& b) {
    return std::tie(a.executable, a.ordinal) < std::tie(b.executable, b.ordinal);
  });
}

opstat_op Profile::op_of(uint64_t executable, uint32_t ordinal) const {
  const Function* found =
      std::partition_point(functions_.begin(), functions_.end(), [&](const Function& each) {
        return std::tie(each.executable, each.ordinal) < std::tie(executable, ordinal);
      });
  if (found != functions_.end() && found->executable == executable && found->ordinal == ordinal)
    return found->op;
  return define_dispatch(Text<>("executable ", executable, " function ", ordinal).c_str());
}

void Profile::read_events(std::string_view payload, uint64_t dropped) {
  constexpr uint32_t kDispatch = 2;
  for_each_item(payload, [&](std::string_view event) {
    if (field<uint32_t>(event, 4) != kDispatch) return;
    dispatches_.append(std::array{Dispatch{
        op_of(field<uint64_t>(event, 40), field<uint32_t>(event, 76)), field<uint64_t>(event, 104),
        field<uint64_t>(event, 112), field<uint64_t>(event, 136)}});
  });
  if (dropped) {
    opstat_note(
        "IREE's profile has room for 4,096 events of an inference. It dropped the later ones, "
        "whose "
        "calls are missing, and whose counts are between ops.");
  }
  if (dispatches_.size()) report_inference({dispatches_.begin(), dispatches_.size()});
  dispatches_.clear();
}

}  // namespace opstat::adapters::iree
