// A line is: engine, primitive, implementation, direction, tensors, attributes, algorithm, problem.
#include "adapters/itt/onednn.h"

#include "adapters/common/work.h"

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

// Of sizes such as "2x16x20x20", without so many of the last.
uint64_t elements_in(std::string_view sizes, size_t without = 0) {
  for (; without > 0; --without) {
    const size_t last = sizes.rfind('x');
    sizes = {sizes.data(), last == std::string_view::npos ? 0 : last};
  }
  uint64_t elements = 1;
  for (; !sizes.empty(); sizes = split_at(sizes, "x").second) {
    uint64_t size = 0;  // so it stays for a size that is given only at run time
    std::from_chars(sizes.data(), sizes.data() + sizes.size(), size);
    elements *= size;
  }
  return elements;
}

class Primitive {
 public:
  explicit Primitive(std::string_view line)
      : line_(line), kind_(field(line, 1)), tensors_(field(line, 4)), problem_(field(line, 7)) {}

  // It names the types of the weights and of the result where they are not that of the source.
  Text<> shape() const {
    Text<> shape(type("src:"), " ", problem_, " ", field(line_, 2));
    for (const std::string_view tensor : {"wei:", "dst:"}) {
      if (type(tensor) != type("src:")) shape.add(" ", tensor, type(tensor));
    }
    if (kind_ == "sum") shape.add(" of ", sources());
    return shape;
  }

  std::optional<Work> work() const {
    if (field(line_, 3).starts_with("backward")) return std::nullopt;
    const Work work = kind_ == "matmul"                                            ? matmul()
                      : is_among(kind_, "convolution deconvolution inner_product") ? filter()
                                                                                   : movement();
    return work.activation_bytes + work.other_bytes > 0 ? std::optional(work) : std::nullopt;
  }

 private:
  // Some primitives have one "data:" for their source and their result.
  std::string_view type(std::string_view tensor) const {
    for (const std::string_view name :
         {tensor, std::string_view("src:"), std::string_view("data:")}) {
      if (!type_of(tensors_, name).empty()) return type_of(tensors_, name);
    }
    return {};
  }

  uint64_t bytes(std::string_view tensor, uint64_t elements) const {
    std::string_view bits = type(tensor);  // such as "bf16", "s4" or "f8_e4m3"
    bits.remove_prefix(std::min(bits.find_first_of("123456789"), bits.size()));
    return bits.empty() ? 0 : elements * elements_in(bits) / 8;
  }

  uint64_t all(auto... keys) const { return (value_of(problem_, keys) * ...); }

  uint64_t sources() const {
    uint64_t count = 0;
    for (auto rest = split_at(tensors_, "src:").second; !rest.empty();
         rest = split_at(rest, "src:").second)
      ++count;
    return count;
  }

  // A window that is smaller than its stride skips some of the source.
  uint64_t read_by_windows() const {
    return all("mb", "ic") * std::min(all("id"), all("od", "kd")) *
           std::min(all("ih"), all("oh", "kh")) * std::min(all("iw"), all("ow", "kw"));
  }

  Work multiplying(uint64_t times) const {
    Work work{};
    work.flops = 2 * times;
    work.type = multiplies_of(type("src:"));
    return work;
  }

  Work filter() const {
    const uint64_t weights = kind_ == "inner_product" ? all("ic", "oc", "id", "ih", "iw")
                                                      : all("ic", "oc", "kd", "kh", "kw") /
                                                            std::max<uint64_t>(all("g"), 1);
    const uint64_t inputs = all("mb", "id", "ih", "iw");
    const uint64_t outputs = all("mb", "od", "oh", "ow");
    Work work = multiplying(weights * (kind_ == "deconvolution" ? inputs : outputs));
    work.weight_bytes = bytes("wei:", weights);
    work.activation_bytes =
        bytes("src:", kind_ == "convolution" ? read_by_windows() : inputs * all("ic")) +
        bytes("dst:", outputs * all("oc"));
    return work;
  }

  // The problem is like "3x64x128:3x128x96". What oneDNN calls weights may be activations here.
  Work matmul() const {
    const auto [left, rest] = split_at(problem_, ":");
    const std::string_view right = split_at(rest, ":").first;
    if (elements_in(left) == 0 || elements_in(right) == 0) return {};
    const uint64_t outputs = std::max(elements_in(left, 2), elements_in(right, 2)) *
                             (elements_in(left, 1) / elements_in(left, 2)) *
                             (elements_in(right) / elements_in(right, 1));
    Work work = multiplying(outputs * (elements_in(left) / elements_in(left, 1)));
    work.other_bytes = bytes("wei:", elements_in(right));
    work.activation_bytes = bytes("src:", elements_in(left)) + bytes("dst:", outputs);
    return work;
  }

  // A primitive that can run in place counts its tensor once.
  Work movement() const {
    const auto [first, second] = split_at(problem_, ":");
    Work work{};
    if (kind_ == "reorder") {
      work.other_bytes = bytes("src:", elements_in(first)) + bytes("dst:", elements_in(first));
    } else if (kind_ == "pooling") {
      work.activation_bytes =
          bytes("src:", read_by_windows()) + bytes("dst:", all("mb", "ic", "od", "oh", "ow"));
    } else if (is_among(kind_, "batch_normalization group_normalization lrn")) {
      work.activation_bytes = bytes("src:", all("mb", "ic", "id", "ih", "iw"));
    } else if (is_among(kind_, "eltwise softmax layer_normalization sum")) {
      work.activation_bytes = bytes("src:", elements_in(first) * (kind_ == "sum" ? sources() : 1));
    } else if (kind_ == "binary") {
      work.activation_bytes = bytes("src:", elements_in(first) + elements_in(second));
    }
    return work;
  }

  std::string_view line_;
  std::string_view kind_;
  std::string_view tensors_;
  std::string_view problem_;
};

}  // namespace

opstat_op shaped_primitive(opstat_op op, std::string_view line) {
  const Primitive primitive(line);
  return with_work(op, primitive.shape(), primitive.work());
}

}  // namespace opstat::adapters
