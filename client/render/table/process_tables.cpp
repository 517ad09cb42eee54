#include "client/render/table/process_tables.h"

#include <fmt/format.h>

#include "client/model/blocks.h"
#include "client/model/numbers.h"
#include "client/model/phases.h"
#include "client/render/table/code_table.h"
#include "client/render/table/headings.h"
#include "client/render/table/inference_table.h"
#include "client/render/table/notes.h"
#include "client/render/table/op_table.h"
#include "client/render/table/phase_table.h"
#include "client/render/table/straggler_table.h"
#include "client/render/table/tail_table.h"
#include "os/text.h"

namespace opstat::client {
namespace {

constexpr size_t kScreenLines = 50;
constexpr size_t kFewestRows = 4;
constexpr size_t kUncoveredSymbols = 12;

// One table, with the line above it.
struct Section {
  const v1::Process* process;
  v1::Stage stage;
  Page heading;
  double weight;  // for its share of the screen
};

size_t lines_of(const Page& page) {
  return static_cast<size_t>(std::ranges::count(page.text(), '\n'));
}

// What the user has not chosen depends on how many rows there are.
Query fitted(Query query, const Section& section, size_t rows) {
  const bool is_default = !query.by && !query.tree && !query.limit && query.op.empty();
  query.limit = query.limit.value_or(rows);
  if (query.is_of_code() && !query.code_owner &&
      static_cast<size_t>(section.process->ops_size()) > kRowsInTable)
    query.code_owner = CodeOwner::kBlock;
  if (!query.by) query.by = kByLayer;
  if (query.by == kByPhase && query.tree && find_summary(*section.process, section.stage) &&
      find_summary(*section.process, section.stage)->has_phase())
    query = query.with(kByOp);
  // A block has no percentiles.
  if (!is_default || (query.sort && query.sort->time)) return query;
  if (!needs_blocks(*section.process, section.stage, query)) return query;
  query.by = kByBlock;
  query.folds_modules = !query.sort && query.filter.empty();
  return query;
}

Page table_for(const Section& section, const Query& asked, size_t rows) {
  const Query query = fitted(asked, section, rows);
  const View view(*section.process, section.stage, query);
  if (query.is_of_code()) return code_table(view, query);
  return op_table(view, query) + (query.by == kByThread ? straggler_table(view, query) : Page()) +
         Page::legend_of_mark("*", query.by == kByBlock ? "* is any block." : "");
}

class ProcessTables {
 public:
  ProcessTables(const v1::Process& process, const Query& query)
      : process_(process),
        query_(query),
        whole_(process, query.stage.value_or(v1::STAGE_STEADY), for_notes(query)) {}

  Page print(const std::string& who) {
    const v1::Stage stage = query_.stage.value_or(v1::STAGE_STEADY);
    if (stage != v1::STAGE_ALL) phases_ = phases_in(process_, stage);
    page_ += process_title(process_, who, whole_.summary.stage(),
                           phases_.empty() ? window_of(process_, whole_.summary) : "");
    if (process_.coverage().is_small() && query_.filter.empty() && query_.op.empty() &&
        !query_.is_of_code())
      page_ += why_uncovered() + uncovered_code(process_) + Page::gap();
    if (query_.by == kByPhase && !query_.tree && !phases_.empty()) {
      page_ += phase_table(process_, stage);
    } else {
      add_sections();
    }
    if (stage == v1::STAGE_STEADY && (!phases_.empty() || whole_.summary.stage() == stage))
      add_outside();

    const Page notes = query_.is_of_code() ? notes_under_code(whole_, query_, left_out())
                                           : notes_under(whole_, query_, left_out());
    return with_tables(ops_across_phases() + notes);
  }

 private:
  static Query for_notes(const Query& query) {
    Query changed = query.is_of_code() || !query.by ? query.with(kByOp, query.tree) : query;
    changed.limit = 2;
    return changed;
  }

  void add_sections() {
    if (phases_.empty()) return sections_.push_back({&process_, whole_.summary.stage(), {}, 1});
    uint64_t all_ns = 0;
    for (const v1::Summary* part : phases_) all_ns += part->time_ns().total();
    for (const v1::Summary* part : phases_) {
      const double share =
          static_cast<double>(part->time_ns().total()) / static_cast<double>(all_ns + 1);
      add_part(*part, phase_heading(process_, *part, phases_.size() > 1 ? all_ns : 0),
               1 + share / 2);
    }
  }

  void add_part(const v1::Summary& part, const Page& heading, double weight) {
    const v1::Process& made =
        page_.keep(std::make_shared<const v1::Process>(part_of(process_, part)));
    const bool has_ops = std::ranges::any_of(made.rows(), &v1::Row::has_op) || query_.is_of_code();
    sections_.push_back({&made, part.stage(), Page::gap() + heading, has_ops ? weight : 0});
  }

  // It has a table of its own only if its ops are worth one.
  void add_outside() {
    const v1::Summary* part = find_part(process_, v1::STAGE_OUTSIDE);
    if (!part) return;
    const uint64_t inferences_ns =
        whole_.summary.stage() == v1::STAGE_STEADY ? whole_.summary.time_ns().total() : 0;
    uint64_t ops_ns = 0;
    const v1::Row* longest = nullptr;
    for (const v1::Row& row : process_.part_rows()) {
      if (row.stage() != v1::STAGE_OUTSIDE || row.breakdown() != v1::BREAKDOWN_OP) continue;
      ops_ns += row.time_ns().self();
      if (!longest || row.time_ns().total() > longest->time_ns().total()) longest = &row;
    }
    const v1::Balance* cpu = cpu_balance(process_, *part);
    const v1::Balance* all = cpu_balance(process_, whole_.summary);
    const bool is_asked_for = query_.limit == 0 || !query_.filter.empty() || !query_.op.empty();
    const uint64_t least_ns = is_asked_for ? 0 : inferences_ns / (phases_.size() > 1 ? 3 : 20);
    const bool has_table = query_.is_of_code() || query_.by == kByThread
                               ? cpu && all && cpu->total() > all->total() / 4
                               : ops_ns > least_ns;
    if (has_table) return add_part(*part, outside_heading(process_, *part), 0.5);
    if (!has_times(process_) && ops_ns == 0) return;
    std::string ops;
    if (longest && ops_ns > part->time_ns().total() / 100 && has_times(process_)) {
      ops = fmt::format("{} in ops, most in {}", duration_text(static_cast<double>(ops_ns)),
                        os::shorten(os::printable(op_at(process_, longest->op()).name()), 20));
    }
    const Page gap = phases_.empty() ? Page() : Page::gap();
    sections_.push_back({nullptr, part->stage(), gap + outside_heading(process_, *part, ops), 0});
  }

  // Only the tables can tell how many closing rows and legends they have.
  Page with_tables(const Page& notes) const {
    const bool fits_screen = !query_.by && !query_.limit && !query_.tree;
    size_t all_rows =
        fits_screen
            ? kScreenLines - std::min<size_t>(kScreenLines, lines_of(page_) + 4 * sections_.size())
            : SIZE_MAX;
    for (int tries = 0;; ++tries) {
      double weights = 0;
      for (const Section& section : sections_) weights += section.weight;
      Page page = page_;
      size_t rows_given = 0;
      for (const Section& section : sections_) {
        page += section.heading;
        if (section.weight == 0) continue;
        const double share = static_cast<double>(all_rows) * section.weight / weights;
        const auto rows = static_cast<size_t>(std::clamp<double>(share, kFewestRows, kRowsInTable));
        page += table_for(section, query_, rows);
        rows_given += rows;
      }
      Page footer;
      Page rest = notes;
      rest.move_footnotes_to(footer);
      page.move_footnotes_to(footer);
      page += footer + rest;
      const size_t lines = lines_of(page);
      if (!fits_screen || lines <= kScreenLines || rows_given <= kFewestRows * sections_.size() ||
          tries == 8)
        return page;
      all_rows = rows_given - std::min(rows_given, lines - kScreenLines);
    }
  }

  // A call is not cut where its inference changes its phase.
  Page ops_across_phases() const {
    uint64_t in_phases = 0;
    for (const v1::Summary* part : phases_)
      in_phases += part->stage() == whole_.summary.stage() ? part->iterations() : 0;
    if (in_phases <= whole_.summary.iterations()) return {};
    std::map<const v1::Summary*, uint64_t> ops_ns;
    for (const v1::Row& row : process_.part_rows()) {
      if (row.breakdown() == v1::BREAKDOWN_OP)
        ops_ns[&process_.parts(static_cast<int>(row.part()))] += row.time_ns().self();
    }
    for (const v1::Summary* part : phases_) {
      if (ops_ns[part] <= part->time_ns().total() + part->time_ns().total() / 50) continue;
      return Page::note(fmt::format(
          "The ops of {} take longer than that phase: a call that is open while the phase changes "
          "counts wholly for the phase in which it ends.",
          phase_name(*part)));
    }
    return {};
  }

  // The stages that no table has.
  LeftOut left_out() const {
    LeftOut stages;
    if (!query_.shows_only_inference &&
        (query_.stage.value_or(v1::STAGE_STEADY) != v1::STAGE_STEADY ||
         (phases_.empty() && whole_.summary.stage() != v1::STAGE_STEADY)))
      return stages;
    if (const v1::Summary* load = find_summary(process_, v1::STAGE_LOAD))
      stages.emplace_back("load", load->time_ns().total());
    const v1::Summary* first = find_summary(process_, v1::STAGE_FIRST);
    if (!first || query_.shows_only_inference) return stages;
    uint64_t first_ns = first->time_ns().total();
    for (const v1::Summary* part : phases_) {
      if (part->stage() == v1::STAGE_FIRST) first_ns -= std::min(first_ns, part->time_ns().total());
    }
    if (first_ns > 0)
      stages.emplace_back(first->iterations() > 1 ? "first inferences" : "first inference",
                          first_ns);
    return stages;
  }

  Page why_uncovered() const {
    const v1::Coverage& coverage = process_.coverage();
    const v1::Summary* outside = find_part(process_, v1::STAGE_OUTSIDE);
    const v1::Balance* cpu = outside ? cpu_balance(process_, *outside) : nullptr;
    const uint64_t rest_ns = profile::minus_or_zero(coverage.cpu_ns(), coverage.in_ops_ns());
    const char* where =
        cpu && cpu->outside_ops() > rest_ns / 2 ? "outside inferences" : "between ops";
    return Page::note(fmt::format(
        "Ops cover only {} of the CPU time, so they say little of this process. Most of the other "
        "{} is {}, in {}.",
        share_text(coverage.in_ops_ns(), coverage.cpu_ns()),
        duration_text(static_cast<double>(rest_ns)), where,
        process_.scope() == v1::SCOPE_THREAD
            ? "code without markers, or in workers, which --scope thread leaves out"
        : process_.runtimes().empty() ? "code without markers"
                                      : "code that no adapter marks, such as another runtime"));
  }

  const v1::Process& process_;
  const Query& query_;
  View whole_;
  std::vector<const v1::Summary*> phases_;
  std::vector<Section> sections_;
  Page page_;
};

}  // namespace

Page uncovered_code(const v1::Process& process) {
  const v1::Summary* part = find_part(process, v1::STAGE_ALL);
  if (!part) return {};
  const v1::Process code = part_of(process, *part);
  Query query;
  query.by = kBySymbol;
  query.code_owner = CodeOwner::kProcess;
  query.sort = SortKey::of(SortKey::Kind::kCpu);
  query.limit = kUncoveredSymbols;
  return code_table(View(code, v1::STAGE_ALL, query), query);
}

Page process_tables(const v1::Process& process, const std::string& who, const Query& query) {
  if (!query.lists_inferences())
    return ProcessTables(process, with_only_inference(process, query)).print(who);
  const bool has_inferences = !process.single_inferences().slowest().empty();
  const v1::Stage stage =
      find_summary(process, v1::STAGE_STEADY) ? v1::STAGE_STEADY : v1::STAGE_ALL;
  if (query.tail == 0)
    return process_title(process, who, stage, fmt::format("the slowest {}s", query.by->name)) +
           inference_table(process, query) + process_notes(process, false);
  const std::string past = fmt::format("past p{:g}", query.tail);
  Page page =
      process_title(process, who, stage, (has_inferences ? "inferences " : "calls ") + past);
  if (has_inferences)
    page += inference_table(process, query) + Page::gap() + Page::title("calls " + past);
  return page + tail_table(process, query) + process_notes(process) +
         findings_under(process, query);
}

}  // namespace opstat::client
