#include "profile/report/describe.h"

#include <fmt/core.h>

#include <algorithm>

#include "profile/report/caveat.h"
#include "profile/report/coverage.h"
#include "profile/report/describer.h"

namespace opstat::profile {
namespace {

void describe_misuses(const Window& window, const NameList& names, v1::Process& out) {
  for (const auto& [key, count] : window.misuses) {
    const auto [kind, op] = key;
    v1::Misuse& misuse = *out.add_misuses();
    misuse.set_kind(static_cast<v1::Misuse::Kind>(kind));
    misuse.set_count(count);
    if (op == MarkerError::kInference || op == MarkerError::kHelp) {
      misuse.set_name(op == MarkerError::kHelp ? "(help)" : "(iteration)");
    } else {
      misuse.set_name(names.op(op).name);
    }
  }
}

// What a stage, or a phase of some stages, is summed from.
struct Section {
  void add(const PhaseSums& sums) {
    tables.insert(tables.end(), {&sums.tables, &sums.pieces});
    wall_ns.merge(sums.wall_ns);
    tokens += sums.tokens;
    unmarked += sums.unmarked;
  }
  static Section of(std::initializer_list<const Stage*> stages) {
    Section section;
    for (const Stage* stage : stages) {
      for (const auto& [phase, sums] : stage->phases) section.add(sums);
    }
    return section;
  }

  AllTables tables;
  Histogram wall_ns;
  uint64_t tokens = 0;
  uint64_t unmarked = 0;
};

// Chooses the stages and parts of a report, and which of them have rows.
class Outline {
 public:
  Outline(const Snapshot& snapshot, const ReportContext& context, Describer& describer)
      : snapshot_(snapshot), window_(snapshot.window), context_(context), describer_(describer) {
    for (const auto& [id, stage] : stages()) {
      if (id == context.rows.stage && stage->wall_ns.count() > 0) chosen_ = id;
    }
    all_ = {&window_.unstaged, &of_open_};
    for (const InferenceCalls& calls : snapshot.open) {
      for (const InferenceCalls::Part& part : calls.parts) {
        of_open_.add(part.log);
        if (part.earlier) all_.push_back(&*part.earlier);
      }
    }
    for (const Stage* stage : {&window_.load, &window_.first, &window_.steady, &window_.outside}) {
      if (window_.options.is_interval && stage != &window_.outside) continue;
      for (const auto& [phase, sums] : stage->phases) all_.push_back(&sums.tables);
    }
  }

  void add_stages() {
    describer_.add_stage(v1::STAGE_ALL, all_, rows_of(v1::STAGE_ALL))
        .mutable_time_ns()
        ->set_total(all_ns());
    for (const auto& [id, stage] : stages()) {
      if (stage->wall_ns.count() == 0) continue;
      const Section section = Section::of({stage});
      v1::Summary& summary = describer_.add_stage(id, section.tables, rows_of(id));
      describe_times(stage->wall_ns, *summary.mutable_time_ns());
      if (id != v1::STAGE_LOAD) summary.set_iterations(stage->wall_ns.count());
      summary.set_tokens(section.tokens);
      summary.set_unmarked_iterations(stage->unmarked);
      for (const auto& [phase, wall_ns] : stage->wall_ns_by_first_phase) {
        v1::Summary::Phase& described = *summary.add_phases();
        described.set_name(snapshot_.names.label(phase));
        described.set_iterations(wall_ns.count());
        describe_times(wall_ns, *described.mutable_time_ns());
      }
    }
  }

  void add_phases() {
    std::map<LabelId, Section> both;
    for (const Stage* stage : {&window_.first, &window_.steady}) {
      for (const auto& [phase, sums] : stage->phases) both[phase].add(sums);
    }
    if (both.size() == both.count(kNoLabel)) return;
    const std::optional<v1::Stage> asked = context_.rows.stage;
    for (const auto& [phase, section] : both) {
      const auto first = window_.first.phases.find(phase);
      const auto steady = window_.steady.phases.find(phase);
      const bool has_steady = steady != window_.steady.phases.end();
      if (has_steady) add_phase(v1::STAGE_STEADY, phase, steady->second, false);
      if (context_.brief) continue;
      if (first != window_.first.phases.end())
        add_phase(v1::STAGE_FIRST, phase, first->second, asked == v1::STAGE_STEADY && !has_steady);
      add_phase(v1::STAGE_ALL, phase, section, false);
    }
  }

  void add_outside() {
    if (!has_inferences()) return;
    const bool with_rows = context_.rows.parts && is_asked_for(v1::STAGE_STEADY);
    describer_.add_part(v1::STAGE_OUTSIDE, Section::of({&window_.outside}).tables, rows(with_rows))
        .mutable_time_ns()
        ->set_total(window_.outside_ns);
  }

  void add_coverage(v1::Process& out) {
    const std::optional<size_t> cpu_time = context_.sampling.cpu_time;
    if (!cpu_time || *cpu_time >= kMaxEvents || !has(context_.available, *cpu_time)) return;
    CoveredTime time{all_, all_ns()};
    if (has_inferences()) {
      const Section section = Section::of({&window_.first, &window_.steady, &window_.outside});
      time = {section.tables, section.wall_ns.sum() + window_.outside_ns,
              Section::of({&window_.outside}).tables, snapshot_.after_inferences[*cpu_time]};
      out.mutable_coverage()->set_after_inferences_ns(
          std::min(snapshot_.after_inferences_ns, window_.outside_ns));
    }
    describe_coverage(time, *cpu_time, out);
    if (out.coverage().is_small() && context_.describe_code && context_.rows.code_if_uncovered) {
      describer_.add_part(v1::STAGE_ALL, time.tables, {.of_code = true})
          .mutable_time_ns()
          ->set_total(time.wall_ns);
    }
  }

 private:
  std::array<std::pair<v1::Stage, const Stage*>, 3> stages() const {
    return {{{v1::STAGE_LOAD, &window_.load},
             {v1::STAGE_FIRST, &window_.first},
             {v1::STAGE_STEADY, &window_.steady}}};
  }
  bool has_inferences() const {
    return window_.first.wall_ns.count() + window_.steady.wall_ns.count();
  }
  uint64_t all_ns() const { return minus_or_zero(context_.end_ns, window_.options.start_ns); }
  bool is_asked_for(v1::Stage stage) const { return context_.rows.stage.value_or(stage) == stage; }

  Describer::Rows rows(bool wanted) const {
    const bool of_code = context_.rows.code_of_stages || !context_.rows.code_if_uncovered;
    return {wanted, wanted && context_.describe_code && of_code};
  }
  Describer::Rows rows_of(v1::Stage stage) const {
    const bool stands_in = stage == v1::STAGE_FIRST && chosen_ == v1::STAGE_ALL &&
                           context_.rows.stage == v1::STAGE_STEADY;
    return rows(!context_.rows.stage || stage == chosen_ || stands_in);
  }

  void add_phase(v1::Stage stage, LabelId phase, const PhaseSums& sums, bool stands_in) {
    Section section;
    section.add(sums);
    add_phase(stage, phase, section, stands_in);
  }
  void add_phase(v1::Stage stage, LabelId phase, const Section& section, bool stands_in) {
    v1::Summary& summary = describer_.add_part(
        stage, section.tables, rows(context_.rows.parts && (is_asked_for(stage) || stands_in)));
    summary.set_phase(snapshot_.names.label(phase));
    summary.set_iterations(section.wall_ns.count());
    summary.set_tokens(section.tokens);
    summary.set_unmarked_iterations(section.unmarked);
    describe_times(section.wall_ns, *summary.mutable_time_ns());
  }

  const Snapshot& snapshot_;
  const Window& window_;
  const ReportContext& context_;
  Describer& describer_;
  v1::Stage chosen_ = v1::STAGE_ALL;
  Tables of_open_;
  AllTables all_;
};

}  // namespace

RowChoice row_choice_of(const v1::RowChoice& asked) {
  RowChoice choice{asked.breakdowns().empty() ? kEveryBreakdown : bit(Breakdown::kOp), std::nullopt,
                   !asked.without_distributions(), asked.parts(), asked.code_if_uncovered()};
  for (const Breakdown by : kAllBreakdowns) {
    if (std::ranges::count(asked.breakdowns(), breakdown_in_report(by)))
      choice.breakdowns |= bit(by);
  }
  if (asked.stage() != v1::STAGE_UNSPECIFIED) choice.stage = asked.stage();
  return choice;
}

void describe_op(const Op& op, v1::Op& out) {
  out.set_name(op.name);
  out.set_type(op.type);
  for (const auto& [key, value] : op.details) {
    v1::Op::Detail& detail = *out.add_details();
    detail.set_key(key);
    detail.set_value(value);
  }
  out.set_role(static_cast<v1::Op::Role>(op.role));
}

void describe(const Snapshot& snapshot, const ReportContext& context, v1::Process& out,
              const std::function<void()>& on_rows) {
  const Window& window = snapshot.window;
  const NameList& names = snapshot.names;
  Describer describer(snapshot, context, out, on_rows);
  Outline outline(snapshot, context, describer);
  outline.add_stages();
  if (!context.brief || context.take_op) outline.add_phases();
  if (!context.brief) {
    outline.add_outside();
    outline.add_coverage(out);
  }

  out.set_lost_calls(window.lost_calls);
  out.set_unmatched_markers(window.unmatched_markers);
  out.set_incomplete_calls(window.incomplete_calls);
  if (!context.brief) describe_misuses(window, names, out);
  for (const auto& [name, version] : names.runtimes())
    out.add_runtimes(fmt::format("{}{}{}", name, version.empty() ? "" : " ", version));
  using enum Caveat::Kind;
  for (const std::string& note : names.notes()) add_caveat(out, kFromAdapter, note);
  if (window.spoiled_inferences) add_caveat(out, kSpoiledInferences, window.spoiled_inferences);
  if (window.empty_inferences && !out.runtimes().empty())
    add_caveat(out, kEmptyInferences, window.empty_inferences);
  if (const uint64_t all = window.steady.wall_ns.count(); window.steady.unmarked)
    add_caveat(out, kBudget, all - window.steady.unmarked, all);
  if (snapshot.without_stand_in) add_caveat(out, kNoStandIn, snapshot.without_stand_in);
  if (names.overflowed()) add_caveat(out, kNamesOverflowed);
  describer.add_all_rows();
}

}  // namespace opstat::profile
