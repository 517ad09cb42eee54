// The rates of the last intervals, as a line of bars.
#pragma once

#include <array>
#include <unordered_map>

#include "client/render/top/listing.h"

namespace opstat::client::top {

class Trend {
 public:
  static constexpr size_t kLength = 12;

  Trend();
  // Nothing stands for an interval that was not counted.
  void add(std::optional<double> rate);
  // Half height is the mean, a dot is 0, and a blank was not counted.
  std::string text() const;

 private:
  std::array<float, kLength> rates_{};
};

// A trend for each row of a process, and each event.
class Trends {
 public:
  // It begins anew if the query makes other rows, or the events change.
  void add(const ProcessPointer& process, Query query);
  std::string text(const Listing& listing, size_t line, size_t event) const;

 private:
  struct OfRow {
    std::vector<Trend> by_event;
    size_t last_seen = 0;
  };

  std::string subject_;
  size_t intervals_ = 0;
  Trend idle_;  // the past of a row that is new
  std::unordered_map<size_t, OfRow> rows_;
};

}  // namespace opstat::client::top
