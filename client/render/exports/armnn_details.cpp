#include "client/render/exports/armnn_details.h"

#include <fmt/format.h>

#include "os/text.h"

namespace opstat::client {
namespace {

using Details = nlohmann::ordered_json;

// Of "1,3,224" or "2x2".
std::optional<std::vector<uint64_t>> sizes_in(std::string_view text, char separator) {
  std::vector<uint64_t> sizes;
  for (const std::string_view part :
       text.empty() ? std::vector<std::string_view>() : os::split(text, separator)) {
    const auto size = part.starts_with("0x") ? std::nullopt : os::parse_number(os::trim(part));
    if (!size) return std::nullopt;
    sizes.push_back(*size);
  }
  return sizes;
}

// Of "f32[1,3,224,224]".
std::optional<Details> tensor_details(std::string_view text) {
  const std::map<std::string_view, std::string_view> types{
      {"f32", "Float32"},  {"f16", "Float16"},  {"bf16", "BFloat16"}, {"i32", "Signed32"},
      {"i64", "Signed64"}, {"bool", "Boolean"}, {"qu8", "QAsymmU8"},  {"qi8", "QAsymmS8"}};
  const size_t open = text.find_first_of("[=");
  if (open == std::string_view::npos || text[open] != '[' || !text.ends_with(']'))
    return std::nullopt;
  const auto sizes = sizes_in(text.substr(open + 1, text.size() - open - 2), ',');
  if (!sizes) return std::nullopt;
  const std::string_view type = text.substr(0, open);
  return Details{{"Shape", fmt::format("[{}]", fmt::join(*sizes, ","))},
                 {"DataType", types.contains(type) ? types.at(type) : type},
                 {"Num Dims", std::to_string(sizes->size())}};
}

bool names_tensor(std::string_view key) {
  return key.starts_with("Input") || key.starts_with("Output") || key.starts_with("Weights") ||
         key.starts_with("Bias");
}

// Takes rows and then columns, as "[2,1]" or "2x1". Returns false for any other parameter.
bool add_window(const std::string& key, std::string_view value, Details& out) {
  const bool listed = value.starts_with('[') && value.ends_with(']');
  const auto sizes =
      listed ? sizes_in(value.substr(1, value.size() - 2), ',') : sizes_in(value, 'x');
  if (!sizes || sizes->size() != 2) return false;
  const std::map<std::string, std::pair<const char*, const char*>> forms{
      {"stride", {"Stride(X,Y)", "({1},{0})"}},
      {"dilation", {"Dilation(X,Y)", "({1},{0})"}},
      {"padding", {"Padding(T,L,B,R)", "({0},{1},{0},{1})"}}};
  const auto form = forms.find(os::lower_case(key));
  if (form == forms.end()) return false;
  out[form->second.first] =
      fmt::format(fmt::runtime(form->second.second), sizes->front(), sizes->back());
  return true;
}

void add_shape(const std::string& shape, Details& out) {
  // That is how the adapter for PyTorch writes a convolution: input, weights and bias.
  const bool convolves =
      shape.find(" dilation=") != std::string::npos && shape.find(" groups=") != std::string::npos;
  size_t tensors = 0;
  for (const std::string_view word : os::split(shape, ' ')) {
    const size_t equals = word.find('=');
    if (const auto tensor = tensor_details(word)) {
      out[convolves && tensors == 1   ? "Weights 0"
          : convolves && tensors == 2 ? "Bias 0"
                                      : fmt::format("Input {}", tensors)] = *tensor;
      ++tensors;
    } else if (equals != std::string_view::npos) {
      const std::string key(word.substr(0, equals));
      if (!add_window(key, word.substr(equals + 1), out)) out[key] = word.substr(equals + 1);
    }
  }
  if (!convolves) return;
  out["BiasEnabled"] = tensors > 2 ? "true" : "false";
  if (out.contains("Stride(X,Y)"))
    out["DataLayout"] = "NCHW";  // of the sizes, whatever the memory's
}

}  // namespace

Details armnn_details_of(const profile::Op& op, const std::string& shape) {
  Details details = Details::object();
  add_shape(shape, details);
  for (const auto& [key, value] : op.details) {
    // Without a data type it is a list, such as a Reshape's TargetShape.
    if (const auto tensor =
            value.starts_with('[') && !names_tensor(key) ? std::nullopt : tensor_details(value)) {
      details[key == "Weights" || key == "Bias" ? key + " 0" : key] = *tensor;
    } else if (!add_window(key, value, details)) {
      details[key] = value;
    }
  }
  return details;
}

}  // namespace opstat::client
