// OpenVINO's CPU plugin has three tasks inside each other: an inference, a node's type, and the
// node.
#pragma once

#include <opstat/opstat.h>

#include <string_view>

namespace opstat::adapters::openvino {

inline constexpr std::string_view kInferenceDomain = "ov::phases::cpu::inference";
inline constexpr std::string_view kTypeDomain = "ov::op::cpu::exec";
inline constexpr std::string_view kNodeDomain = "ov::op::cpu::details";

// Each with its task's name, which ITT keeps for good.
void begin_inference(const char* task);
void set_type(const char* task);
opstat_op op_of_node(const char* task);

}  // namespace opstat::adapters::openvino
