#include "client/model/soundness.h"

#include <algorithm>
#include <utility>

#include "opstat/v1/report.pb.h"
#include "profile/counts.h"

namespace opstat::client {
namespace {

bool has_sound_indices(const v1::Process& process) {
  const auto is_op = [&](uint32_t op) { return std::cmp_less(op, process.ops_size()); };
  const auto has_event = [&](const auto& count) {
    return std::cmp_less(count.event(), process.events_size());
  };
  const auto is_sound_row = [&](const v1::Row& row) {
    const bool of_code = row.breakdown() == v1::BREAKDOWN_CODE;
    return (row.has_op() ? is_op(row.op()) : of_code || row.breakdown() == v1::BREAKDOWN_THREAD) &&
           (!of_code || std::cmp_less(row.code(), process.code_size())) &&
           std::ranges::all_of(row.path(), is_op) && std::ranges::all_of(row.counts(), has_event);
  };
  const auto is_sound_summary = [&](const v1::Summary& summary) {
    return std::ranges::all_of(summary.balances(), has_event);
  };
  const auto is_sound_part_row = [&](const v1::Row& row) {
    return is_sound_row(row) && std::cmp_less(row.part(), process.parts_size());
  };
  const auto is_sound_tail = [&](const v1::Tail& tail) { return is_op(tail.op()); };
  return std::cmp_less_equal(process.events_size(), profile::kMaxEvents) &&
         !process.summaries().empty() &&
         std::ranges::all_of(process.summaries(), is_sound_summary) &&
         std::ranges::all_of(process.parts(), is_sound_summary) &&
         std::ranges::all_of(process.part_rows(), is_sound_part_row) &&
         !process.has_single_inferences() && std::ranges::all_of(process.tails(), is_sound_tail) &&
         std::ranges::all_of(process.rows(), is_sound_row);
}

}  // namespace

bool is_sound(const v1::Report& report) {
  return std::ranges::all_of(report.processes(), has_sound_indices);
}

}  // namespace opstat::client
