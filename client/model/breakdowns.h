// A breakdown says what the rows of a report stand for; --by chooses one. The table of breakdowns
// is in breakdowns.cpp. The command line, the table, `top`, the page, JSON, CSV and `diff` all read
// that table, so a new breakdown is one entry there and the function that makes its rows.
#pragma once

#include <span>
#include <string_view>

#include "client/model/report_row.h"

namespace opstat::client {

struct Query;

struct Breakdown {
  enum class Kind : uint8_t {
    kOps,         // a row for each op or layer, which --tree nests
    kParts,       // several rows for an op, each of some of its calls
    kGroups,      // the rows with one `group` are summed, and --tree lists them under their sum
    kCode,        // a row for each place in the code
    kInferences,  // a row for each of the slowest inferences or requests; it has no `rows_of`
  };
  // A column of CSV that tells rows of one name apart.
  struct KeyColumn {
    const char* heading = nullptr;
    std::string (*text_of)(const v1::Process&, const ReportRow&) = nullptr;
    bool only_in_tree = false;
  };

  bool is_of_ops() const { return kind == Kind::kOps; }
  bool has_groups() const { return kind == Kind::kGroups; }
  bool is_of_code() const { return kind == Kind::kCode; }
  bool is_of_inferences() const { return kind == Kind::kInferences; }
  bool is_of_ops_or_groups() const { return !is_of_code() && !is_of_inferences(); }

  std::string_view name;
  Kind kind;
  std::vector<ReportRow> (*rows_of)(const v1::Process&, v1::Stage, const Query&) = nullptr;
  v1::Breakdown source = v1::BREAKDOWN_OP;  // the daemon's rows that a table by it asks for
  const char* heading = "LAYER";            // of a table's first column
  const char* json_key = nullptr;           // hot code has none, since it shares the key "code"
  KeyColumn key_column{};
  bool folds_kernels = false;    // its rows are layers
  bool has_remainders = false;   // its rows hold what is between ops and what is unattributed too
  bool can_be_compared = false;  // a row is found again in another run by its name and type
};

// In the order in which `top` goes through them.
std::span<const Breakdown> breakdowns();

// The entries that some code asks for, or has more to show for.
extern const Breakdown* const kByLayer;
extern const Breakdown* const kByBlock;
extern const Breakdown* const kByType;
extern const Breakdown* const kByOp;
extern const Breakdown* const kByShape;
extern const Breakdown* const kByThread;
extern const Breakdown* const kByPhase;
extern const Breakdown* const kByRequest;
extern const Breakdown* const kBySymbol;
extern const Breakdown* const kByLine;
extern const Breakdown* const kByAddress;

}  // namespace opstat::client
