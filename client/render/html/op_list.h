// The ops that a page mentions, each with its wall times, as the data of assets/distribution.js.
#pragma once

#include <nlohmann/json.hpp>
#include <unordered_map>

#include "opstat/v1/report.pb.h"

namespace opstat::client {

class OpList {
 public:
  OpList(const v1::Process& process, v1::Stage stage);

  // It lists the op, if this is the first mention.
  size_t index_of(const v1::Op& op);
  uint64_t calls_of(const v1::Op& op) const;
  const nlohmann::json& data() const { return data_; }

 private:
  bool has_times_;
  std::unordered_map<const v1::Op*, const v1::Row*> rows_;
  std::unordered_map<const v1::Op*, size_t> indices_;
  nlohmann::json data_ = nlohmann::json::array();
};

}  // namespace opstat::client
