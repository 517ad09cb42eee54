// The samples of the last intervals in one op's code. One interval has too few to stand still.
#pragma once

#include <deque>

#include "opstat/v1/report.pb.h"

namespace opstat::client::top {

class HotWindow {
 public:
  // Keeps what ran inside the op of that name, or everything if it is empty.
  void add(const v1::Process& process, const std::string& op);
  bool empty() const { return parts_.empty(); }
  // As one interval, in which every sample is of the same op.
  v1::Process merged() const;

 private:
  std::deque<v1::Process> parts_;
};

}  // namespace opstat::client::top
