#include "client/model/phases.h"

#include <fmt/format.h>
#include <google/protobuf/util/field_mask_util.h>

#include <algorithm>
#include <set>

#include "os/text.h"

namespace opstat::client {
namespace {

template <typename Message>
Message copy_without(const Message& message, std::initializer_list<int> fields) {
  using google::protobuf::util::FieldMaskUtil;
  google::protobuf::FieldMask kept;
  for (int index = 0; index < Message::descriptor()->field_count(); ++index) {
    const google::protobuf::FieldDescriptor* field = Message::descriptor()->field(index);
    const bool is_set = !field->has_presence() || message.GetReflection()->HasField(message, field);
    if (is_set && std::ranges::count(fields, field->number()) == 0)
      kept.add_paths(std::string(field->name()));
  }
  Message copy;
  FieldMaskUtil::MergeMessageTo(message, kept, {}, &copy);
  return copy;
}

v1::Process without_sums(const v1::Process& process) {
  using v1::Process;
  return copy_without(process, {Process::kSummariesFieldNumber, Process::kRowsFieldNumber,
                                Process::kPartsFieldNumber, Process::kPartRowsFieldNumber});
}

void add_rows_of(const v1::Process& process, const v1::Summary& part, auto add_row) {
  for (const v1::Row& row : process.part_rows()) {
    if (&process.parts(static_cast<int>(row.part())) == &part) add_row(row);
  }
}

void add_as_stage(const v1::Process& process, const v1::Summary& part, v1::Process& out) {
  v1::Summary& summary = *out.add_summaries() = part;
  add_rows_of(process, part, [&](const v1::Row& row) { *out.add_rows() = row; });
  if (!part.has_phase()) return;
  v1::Summary::Phase& phase = *summary.add_phases();
  phase.set_name(part.phase());
  phase.set_iterations(part.iterations());
  *phase.mutable_time_ns() = part.time_ns();
}

Error why_no_phase(const v1::Report& report, std::string_view phase) {
  std::set<std::string> phases;
  for (const v1::Process& process : report.processes()) {
    for (const v1::Summary& part : process.parts()) phases.insert(os::printable(part.phase()));
  }
  phases.erase("");
  return {fmt::format("no inference has the phase '{}'; {}", os::printable(phase),
                      phases.empty()
                          ? "none has any, but --by phase lists the phases of single calls"
                          : fmt::format("the phases are {}", fmt::join(phases, ", ")))};
}

}  // namespace

v1::Process part_of(const v1::Process& process, const v1::Summary& part) {
  v1::Process out = without_sums(process);
  if (part.stage() != v1::STAGE_ALL) *out.add_summaries() = process.summaries(0);
  add_as_stage(process, part, out);
  return out;
}

const v1::Summary* find_part(const v1::Process& process, v1::Stage stage,
                             std::optional<std::string_view> phase) {
  for (const v1::Summary& part : process.parts()) {
    if (part.stage() == stage &&
        (phase ? part.has_phase() && part.phase() == *phase : !part.has_phase()))
      return &part;
  }
  return nullptr;
}

std::vector<const v1::Summary*> phases_in(const v1::Process& process, v1::Stage stage) {
  std::vector<const v1::Summary*> phases;
  for (const v1::Summary& part : process.parts()) {
    const bool stands_in = stage == v1::STAGE_STEADY && part.stage() == v1::STAGE_FIRST &&
                           !find_part(process, stage, part.phase());
    if (part.has_phase() && part.iterations() > 0 && (part.stage() == stage || stands_in))
      phases.push_back(&part);
  }
  std::ranges::stable_sort(phases, std::greater(),
                           [](const v1::Summary* part) { return part->time_ns().total(); });
  return phases;
}

Query with_only_inference(const v1::Process& process, Query query) {
  const v1::Summary* first = find_summary(process, v1::STAGE_FIRST);
  const bool has_tables = is_for_people(query.format) || query.format == Format::kHtml;
  if (query.stage || !has_tables || query.tail > 0 || process.running() || !first ||
      first->iterations() != 1 || find_summary(process, v1::STAGE_STEADY) ||
      !phases_in(process, v1::STAGE_STEADY).empty())
    return query;
  const auto ops_ns = [](const auto& rows, v1::Stage stage) {
    uint64_t ns = 0;
    for (const v1::Row& row : rows)
      ns += row.stage() == stage && row.breakdown() == v1::BREAKDOWN_OP ? row.time_ns().self() : 0;
    return ns;
  };
  if (ops_ns(process.rows(), v1::STAGE_FIRST) >
      4 * ops_ns(process.part_rows(), v1::STAGE_OUTSIDE)) {
    query.stage = v1::STAGE_FIRST;
    query.shows_only_inference = true;
  }
  return query;
}

bool is_phase(std::string_view phase, std::string_view given) {
  return phase == given || os::lower_case(phase) == os::lower_case(os::trim(given));
}

std::optional<v1::Process> only_phase(const v1::Process& process, std::string_view phase) {
  const v1::Summary* all = find_part(process, v1::STAGE_ALL, phase);
  for (const v1::Summary* each : phases_in(process, v1::STAGE_ALL)) {
    if (!all && is_phase(each->phase(), phase)) all = each;
  }
  if (!all) return std::nullopt;
  v1::Process out = without_sums(process);
  for (const v1::Stage stage : {v1::STAGE_ALL, v1::STAGE_FIRST, v1::STAGE_STEADY}) {
    const v1::Summary* part = find_part(process, stage, all->phase());
    if (!part) continue;
    add_as_stage(process, *part, out);
    const auto index = static_cast<uint32_t>(out.parts_size());
    *out.add_parts() = *part;
    add_rows_of(process, *part,
                [&](const v1::Row& row) { (*out.add_part_rows() = row).set_part(index); });
  }
  out.clear_coverage();
  return out;
}

Result<v1::Report> only_phase(const v1::Report& report, std::string_view phase) {
  v1::Report out = copy_without(report, {v1::Report::kProcessesFieldNumber});
  for (const v1::Process& process : report.processes()) {
    if (auto kept = only_phase(process, phase)) *out.add_processes() = std::move(*kept);
  }
  if (out.processes().empty()) return fail(why_no_phase(report, phase));
  return out;
}

std::optional<double> tokens_per_second(const v1::Summary& summary) {
  if (summary.tokens() == 0 || summary.time_ns().total() == 0) return std::nullopt;
  return 1e9 * static_cast<double>(summary.tokens()) /
         static_cast<double>(summary.time_ns().total());
}

}  // namespace opstat::client
