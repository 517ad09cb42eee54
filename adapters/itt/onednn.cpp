// A line is: engine, primitive, implementation, direction, tensors, attributes, algorithm, problem.
#include "adapters/itt/onednn.h"

#include <opstat/adapter.h>

#include "adapters/common/tensor.h"

namespace opstat::adapters {
namespace {

std::string_view field(std::string_view line, size_t index) {
  for (; index > 0; --index) line = split_at(line, ",").second;
  return split_at(line, ",").first;
}

// In a problem such as "mb1_ic3oc64_ih224oh112kh7sh2dh0ph3_iw224ow112kw7sw2dw0pw3"; 1 if it has
// none.
uint64_t value_of(std::string_view problem, std::string_view key) {
  const size_t at = problem.find(key);
  uint64_t value = 1;
  if (at != std::string_view::npos)
    std::from_chars(problem.data() + at + key.size(), problem.data() + problem.size(), value);
  return value;
}

// Of a tensor such as "src:f32:a:blocked:aBcd16b::f0".
std::string_view type_of(std::string_view tensors, std::string_view tensor) {
  return split_at(split_at(tensors, tensor).second, ":").first;
}

uint64_t bytes_of(std::string_view type) {
  return type.ends_with("32") ? 4 : type.ends_with("16") ? 2 : 1;
}

void state_work(opstat_op shaped, std::string_view line) {
  const auto all = [problem = field(line, 7)](auto... keys) {
    return (value_of(problem, keys) * ...);
  };
  const auto bytes = [tensors = field(line, 4)](std::string_view tensor) {
    return bytes_of(type_of(tensors, tensor));
  };
  const bool convolution = field(line, 1) == "convolution";
  if ((!convolution && field(line, 1) != "inner_product") || !field(line, 3).starts_with("forward"))
    return;
  const uint64_t weights = convolution
                               ? all("ic", "oc", "kd", "kh", "kw") / std::max<uint64_t>(all("g"), 1)
                               : all("ic", "oc", "id", "ih", "iw");
  const uint64_t points = all("mb", "od", "oh", "ow");
  opstat_work(shaped, 2 * points * weights,
              all("mb", "ic", "id", "ih", "iw") * bytes("src:") + weights * bytes("wei:") +
                  points * all("oc") * bytes("dst:"));
}

}  // namespace

opstat_op shaped_primitive(opstat_op op, std::string_view line) {
  const Text<> shape(type_of(field(line, 4), "src:"), " ", field(line, 7), " ", field(line, 2));
  const opstat_op shaped = opstat_shaped(op, shape.c_str());
  if (shaped != op) state_work(shaped, line);
  return shaped;
}

}  // namespace opstat::adapters
