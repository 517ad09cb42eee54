// A Rule is one --fail-if, such as "instructions>+2%". A Gate applies the rules to a comparison. It
// holds the rows that fail, the reasons why a rule cannot be judged, and so the exit status.
#pragma once

#include "client/model/compare/comparison.h"

namespace opstat::client {

struct Rule {
  static Result<Rule> parse(const std::string& text);

  std::string text;
  std::string metric;
  bool only_whole = false;
  double direction = 1;  // -1 if it is a fall that fails
  double limit = 0;      // in that direction
  bool is_share = false;
};

struct Failure {
  const Rule* rule = nullptr;
  const ComparedRow* row = nullptr;
  size_t metric = 0;
  Change change;
};

struct Gate {
  // It points into both. The error is of a metric that is missing.
  static Result<Gate> judge(const std::vector<Rule>& rules, const Comparison& comparison,
                            bool force);

  int exit_code() const { return !refusals.empty() ? 2 : !failures.empty(); }

  bool has_rules = false;
  bool inconclusive = false;  // a row is past a limit, but chance could have put it there
  std::vector<Failure> failures;
  std::vector<std::string> refusals;  // why it cannot be judged
  std::vector<std::string> warnings;
};

}  // namespace opstat::client
