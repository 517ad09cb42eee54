#include "profile/aggregate/row.h"

#include <google/protobuf/io/coded_stream.h>

#include <bit>

namespace opstat::profile {
namespace {

// Calls `visit` with each of a row's numbers. A length comes before what it is the length of.
template <typename Visit>
void visit_numbers(Row& row, Visit visit) {
  row.wall_ns.visit_numbers(visit);
  for (uint64_t* number : {&row.pieces_wall_ns, &row.nested_wall_ns, &row.recursed_wall_ns,
                           &row.spin_ns, &row.work.flops, &row.work.bytes, &row.calls_with_work})
    *number = visit(*number);
  for (EventMask* events : {&row.sampled, &row.scaled})
    *events = static_cast<EventMask>(visit(*events));
  row.sums.resize(visit(row.sums.size()));
  for (EventSums& tally : row.sums) {
    for (uint64_t* number :
         {&tally.self, &tally.workers, &tally.waiting, &tally.workers_waiting, &tally.nested,
          &tally.recursed, &tally.partial_calls, &tally.calls_with_any})
      *number = visit(*number);
    for (double* number :
         {&tally.missed_calls, &tally.squares, &tally.variance, &tally.workers_variance})
      *number = std::bit_cast<double>(visit(std::bit_cast<uint64_t>(*number)));
  }
}

}  // namespace

void Row::merge(const Row& other) {
  wall_ns.merge(other.wall_ns);
  pieces_wall_ns += other.pieces_wall_ns;
  nested_wall_ns += other.nested_wall_ns;
  recursed_wall_ns += other.recursed_wall_ns;
  spin_ns += other.spin_ns;
  sampled |= other.sampled;
  scaled |= other.scaled;
  shapes.merge(other.shapes);
  work.flops += other.work.flops;
  work.bytes += other.work.bytes;
  calls_with_work += other.calls_with_work;
  sums.resize(std::max(sums.size(), other.sums.size()));
  for (size_t event = 0; event < other.sums.size(); ++event) {
    EventSums& tally = sums[event];
    const EventSums& added = other.sums[event];
    tally.self += added.self;
    tally.workers += added.workers;
    tally.waiting += added.waiting;
    tally.workers_waiting += added.workers_waiting;
    tally.nested += added.nested;
    tally.recursed += added.recursed;
    tally.partial_calls += added.partial_calls;
    tally.calls_with_any += added.calls_with_any;
    tally.missed_calls += added.missed_calls;
    tally.squares += added.squares;
    tally.variance += added.variance;
    tally.workers_variance += added.workers_variance;
  }
}

void PackedRow::merge(const Row& added) {
  Row row = unpack();
  row.merge(added);
  thread_local std::vector<uint8_t> bytes;
  bytes.clear();
  visit_numbers(row, [](uint64_t number) {
    std::array<uint8_t, 10> varint;
    bytes.insert(
        bytes.end(), varint.data(),
        google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(number, varint.data()));
    return number;
  });
  const std::string shapes = row.shapes.text();
  bytes.insert(bytes.end(), shapes.begin(), shapes.end());
  bytes_ = bytes;
}

void PackedRow::merge(const PackedRow& added) {
  if (bytes_.empty()) {
    bytes_ = added.bytes_;
  } else {
    merge(added.unpack());
  }
}

Row PackedRow::unpack() const {
  Row row;
  if (bytes_.empty()) return row;
  google::protobuf::io::CodedInputStream stream(bytes_.data(), static_cast<int>(bytes_.size()));
  visit_numbers(row, [&](uint64_t number) { return stream.ReadVarint64(&number) ? number : 0; });
  row.shapes = ShapeRange(std::string(bytes_.begin() + stream.CurrentPosition(), bytes_.end()));
  return row;
}

}  // namespace opstat::profile
