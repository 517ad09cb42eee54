#include "network.h"

#include <algorithm>
#include <cmath>

namespace {

using Dims = Tensor::dims;
using Layout = Tensor::format_tag;
constexpr auto kFloat = Tensor::data_type::f32;
constexpr auto kInference = dnnl::prop_kind::forward_inference;

// What differs between oneDNN 2 and 3.
#if DNNL_VERSION_MAJOR >= 3
using Pooling = dnnl::pooling_forward;
Dims dims_of(const Tensor& tensor) { return tensor.get_desc().get_dims(); }
void append_relu(dnnl::post_ops& after) {
  after.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
}

template <typename Primitive, typename... Args>
auto plan(const dnnl::engine& engine, const dnnl::primitive_attr& extras, const Args&... args) {
  return typename Primitive::primitive_desc(engine, kInference, args..., extras);
}
#else
using Pooling = dnnl::pooling_v2_forward;
Dims dims_of(const Tensor& tensor) { return tensor.get_desc().dims(); }
void append_relu(dnnl::post_ops& after) {
  after.append_eltwise(1, dnnl::algorithm::eltwise_relu, 0, 0);
}

template <typename Primitive, typename... Args>
auto plan(const dnnl::engine& engine, const dnnl::primitive_attr& extras, const Args&... args) {
  return typename Primitive::primitive_desc({kInference, args...}, extras, engine);
}
#endif

std::string shape_of(const Tensor& tensor) {
  std::string text;
  for (const int64_t size : dims_of(tensor))
    text += (text.empty() ? "f32[" : ",") + std::to_string(size);
  return text + "]";
}

std::string square(int64_t side) { return std::to_string(side) + "x" + std::to_string(side); }

void describe_window(opstat_op op, int64_t kernel, int64_t stride, int64_t padding) {
  opstat_detail(op, "Kernel", square(kernel).c_str());
  opstat_detail(op, "Stride", square(stride).c_str());
  opstat_detail(op, "Padding", square(padding).c_str());
}

}  // namespace

// The values are random, so it does not matter in which order the layout keeps them. They repeat,
// because drawing 11 million would take most of a simulated run.
Tensor Network::random_tensor(const Tensor::desc& layout, float spread) {
  std::uniform_real_distribution<float> value(-spread, spread);
  std::vector<float> drawn(4099);
  std::generate(drawn.begin(), drawn.end(), [&] { return value(random_); });
  Tensor tensor(layout, engine_);
  auto* values = static_cast<float*>(tensor.get_data_handle());
  const size_t count = layout.get_size() / sizeof(float);
  for (size_t at = 0; at < count; at += drawn.size()) {
    std::copy_n(drawn.begin(), std::min(drawn.size(), count - at), values + at);
  }
  return tensor;
}

opstat_op Network::append(const std::string& name, const char* type, uint64_t flops, Layer layer) {
  uint64_t bytes = 0;
  for (const auto& [role, tensor] : layer.arguments) bytes += tensor.get_desc().get_size();
  layer.op = opstat_define(name.c_str(), type);
  opstat_detail(layer.op, "Input 0", shape_of(layer.arguments.at(DNNL_ARG_SRC)).c_str());
  opstat_detail(layer.op, "Output 0", shape_of(layer.arguments.at(DNNL_ARG_DST)).c_str());
  if (const auto weights = layer.arguments.find(DNNL_ARG_WEIGHTS);
      weights != layer.arguments.end()) {
    opstat_detail(layer.op, "Weights", shape_of(weights->second).c_str());
  }
  opstat_work(layer.op, flops, bytes);
  return stages_.back().layers.emplace_back(std::move(layer)).op;
}

Tensor Network::input(int64_t side) {
  return random_tensor({{1, 3, side, side}, kFloat, Layout::nhwc}, 1);
}

// Batch normalisation is taken as folded into the weights and the bias, as runtimes do.
Tensor Network::convolve(const std::string& name, const Tensor& from,
                         const Convolution& convolution) {
  const auto& [channels, kernel, stride, relu, add_to] = convolution;
  const Dims in = dims_of(from);
  const int64_t padding = kernel / 2;
  const int64_t side = (in[2] + 2 * padding - kernel) / stride + 1;
  const int64_t inputs = in[1] * kernel * kernel;
  Tensor to = add_to ? add_to : Tensor({{1, channels, side, side}, kFloat, Layout::nhwc}, engine_);

  dnnl::post_ops after;
  if (add_to) after.append_sum();
  if (relu) append_relu(after);
  dnnl::primitive_attr extras;
  extras.set_post_ops(after);
  const auto planned = plan<dnnl::convolution_forward>(
      engine_, extras, dnnl::algorithm::convolution_direct, from.get_desc(),
      Tensor::desc({channels, in[1], kernel, kernel}, kFloat, Layout::any),
      Tensor::desc({channels}, kFloat, Layout::x), to.get_desc(), Dims{stride, stride},
      Dims{padding, padding}, Dims{padding, padding});

  const float spread = std::sqrt(3.0F / static_cast<float>(inputs));
  const opstat_op op =
      append(name, "conv2d", static_cast<uint64_t>(2 * inputs * channels * side * side),
             {0,
              dnnl::convolution_forward(planned),
              {{DNNL_ARG_SRC, from},
               {DNNL_ARG_WEIGHTS, random_tensor(planned.weights_desc(), spread)},
               {DNNL_ARG_BIAS, random_tensor(planned.bias_desc(), spread)},
               {DNNL_ARG_DST, to}}});
  describe_window(op, kernel, stride, padding);
  if (relu) opstat_detail(op, "Fused", add_to ? "add, relu" : "relu");
  return to;
}

Tensor Network::pool(const std::string& name, const Tensor& from, dnnl::algorithm kind,
                     int64_t kernel, int64_t stride, int64_t padding) {
  const Dims in = dims_of(from);
  const int64_t side = (in[2] + 2 * padding - kernel) / stride + 1;
  Tensor to({{1, in[1], side, side}, kFloat, Layout::nhwc}, engine_);
  const auto planned = plan<Pooling>(engine_, {}, kind, from.get_desc(), to.get_desc(),
                                     Dims{stride, stride}, Dims{kernel, kernel}, Dims{0, 0},
                                     Dims{padding, padding}, Dims{padding, padding});
  const opstat_op op =
      append(name, kind == dnnl::algorithm::pooling_max ? "max_pool2d" : "avg_pool2d",
             static_cast<uint64_t>(kernel * kernel * in[1] * side * side),
             {0, Pooling(planned), {{DNNL_ARG_SRC, from}, {DNNL_ARG_DST, to}}});
  describe_window(op, kernel, stride, padding);
  return to;
}

Tensor Network::max_pool(const std::string& name, const Tensor& from) {
  return pool(name, from, dnnl::algorithm::pooling_max, 3, 2, 1);
}

Tensor Network::average_pool(const std::string& name, const Tensor& from) {
  return pool(name, from, dnnl::algorithm::pooling_avg_exclude_padding, dims_of(from)[2], 1, 0);
}

Tensor Network::fully_connect(const std::string& name, const Tensor& from, int64_t outputs) {
  const int64_t inputs = dims_of(from)[1];
  Tensor to({{1, outputs}, kFloat, Layout::nc}, engine_);
  const auto planned = plan<dnnl::inner_product_forward>(
      engine_, {}, from.get_desc(), Tensor::desc({outputs, inputs, 1, 1}, kFloat, Layout::any),
      to.get_desc());
  const Tensor weights =
      random_tensor(planned.weights_desc(), std::sqrt(3.0F / static_cast<float>(inputs)));
  append(name, "linear", static_cast<uint64_t>(2 * inputs * outputs),
         {0,
          dnnl::inner_product_forward(planned),
          {{DNNL_ARG_SRC, from}, {DNNL_ARG_WEIGHTS, weights}, {DNNL_ARG_DST, to}}});
  return to;
}

void Network::enter_stage(const std::string& name) {
  stages_.push_back({name.empty() ? 0 : opstat_define(name.c_str(), "stage"), {}});
}

// oneDNN's OpenMP workers have no markers. opstat gives their counts to the op that is open here.
void Network::infer() {
  opstat_iteration_begin();
  for (const Stage& stage : stages_) {
    const opstat_scope in_stage(stage.op);
    for (const Layer& layer : stage.layers) {
      const opstat_scope in_layer(layer.op);
      layer.primitive.execute(stream_, layer.arguments);
      stream_.wait();
    }
  }
  opstat_iteration_end();
}
