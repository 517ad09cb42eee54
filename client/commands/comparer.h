// A Comparer is what `opstat diff` and `opstat compare` share. The command hands it the reports of
// the old and the new side. It compares them, applies --fail-if, prints the result and gives the
// exit code.
#pragma once

#include "client/commands/commands.h"
#include "client/model/compare/gate.h"

namespace opstat::client {

inline constexpr int kCannotCompare = 2;

class Comparer {
 public:
  static Result<Comparer> prepare(const DiffOptions& options, const Query& query);

  const Query& query() const { return query_; }
  const std::vector<Rule>& rules() const { return rules_; }
  // 0 is the old side.
  Result<> add(size_t side, const v1::Report& report);
  void keep_rounds(size_t rounds);

  // It fails if a metric that is asked for is missing.
  Result<Comparison> compare() const;
  // Returns the exit code.
  int print() const;

 private:
  std::string text_of(const Comparison& comparison, const Gate& gate) const;

  DiffOptions options_;
  Query query_;
  std::vector<Rule> rules_;
  Comparison::Sides sides_;
};

// The error is made printable.
int cannot_compare(const Error& error);

}  // namespace opstat::client
