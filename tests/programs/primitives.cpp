// Makes oneDNN's convolutions in f32 and int8. For each it prints "op NAME", and has oneDNN log one
// call. Then it runs each as an op for 60 ms of CPU time.
#include <opstat/opstat.h>

#include <cstring>
#include <ctime>
#include <dnnl.hpp>
#include <functional>
#include <iostream>

namespace {

using Tensor = dnnl::memory;
using Type = Tensor::data_type;
using Convolution = dnnl::convolution_forward;

struct Layer {
  int64_t inputs, outputs, side, kernel, stride, groups;
};

Convolution::primitive_desc plan(const dnnl::engine& engine, const Layer& layer, bool is_int8) {
  const auto& [inputs, outputs, side, kernel, stride, groups] = layer;
  const auto tensor = [&](const Tensor::dims& sizes, Type quantised) {
    return Tensor::desc(sizes, is_int8 ? quantised : Type::f32, Tensor::format_tag::any);
  };
  const auto with = [&](const auto&... args) {
    constexpr auto kInference = dnnl::prop_kind::forward_inference;
#if DNNL_VERSION_MAJOR >= 3
    return Convolution::primitive_desc(engine, kInference, args...);
#else
    return Convolution::primitive_desc({kInference, args...}, engine);
#endif
  };
  Tensor::dims weights{outputs / groups, inputs / groups, kernel, kernel};
  if (groups > 1) weights.insert(weights.begin(), groups);
  const Tensor::dims padding{kernel / 2, kernel / 2};
  return with(dnnl::algorithm::convolution_direct, tensor({1, inputs, side, side}, Type::u8),
              tensor(weights, Type::s8),
              tensor({1, outputs, side / stride, side / stride}, Type::u8),
              Tensor::dims{stride, stride}, padding, padding);
}

std::function<void()> prepare(const std::string& name, const Layer& layer, bool is_int8) {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const dnnl::stream stream(engine);
  const auto planned = plan(engine, layer, is_int8);
  const Convolution convolution(planned);
  std::unordered_map<int, Tensor> tensors{{DNNL_ARG_SRC, {planned.src_desc(), engine}},
                                          {DNNL_ARG_WEIGHTS, {planned.weights_desc(), engine}},
                                          {DNNL_ARG_DST, {planned.dst_desc(), engine}}};
  for (auto& [role, each] : tensors)
    std::memset(each.get_data_handle(), 0, each.get_desc().get_size());
  std::cout << "op " << name << '\n';
  dnnl::set_verbose(1);
  convolution.execute(stream, tensors);
  dnnl::set_verbose(0);
  const opstat_op op = opstat_define(name.c_str(), "");
  return [=] {
    for (const clock_t end = clock() + CLOCKS_PER_SEC * 6 / 100; clock() < end;) {
      opstat_begin(op);
      convolution.execute(stream, tensors);
      opstat_end(op);
    }
  };
}

}  // namespace

int main() {
  // Those of ResNet-18, and some of ResNet-50, ResNeXt and Inception.
  const std::vector<Layer> layers{
      {3, 64, 224, 7, 2, 1},    {64, 64, 56, 3, 1, 1},   {64, 128, 56, 3, 2, 1},
      {64, 128, 56, 1, 2, 1},   {128, 128, 28, 3, 1, 1}, {256, 256, 14, 3, 1, 1},
      {512, 512, 7, 3, 1, 1},   {256, 64, 56, 1, 1, 1},  {256, 1024, 14, 1, 1, 1},
      {512, 512, 14, 3, 1, 32}, {48, 64, 35, 5, 1, 1}};
  std::vector<std::function<void()>> runs;
  for (const bool is_int8 : {false, true}) {
    for (int index = 0; const Layer& layer : layers)
      runs.push_back(
          prepare((is_int8 ? "int8-" : "f32-") + std::to_string(index++), layer, is_int8));
  }
  for (const auto& run : runs) run();
}
