#pragma once

#include "client/model/view.h"

namespace opstat::client {

// The order of --sort: the largest first, or by name.
class Ranking {
 public:
  // Falls back to cache misses, CPU time and wall time, in turn, if the key was not counted.
  Ranking(const View& view, std::string_view key);

  const std::string& key() const { return key_; }
  bool operator()(const ReportRow& a, const ReportRow& b) const;

 private:
  double value(const ReportRow& row) const;

  const View& view_;
  std::string key_;
  std::optional<size_t> event_;
};

}  // namespace opstat::client
