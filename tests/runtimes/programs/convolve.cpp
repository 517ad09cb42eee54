// convolve INFERENCES [CASE...]: runs a small network on Arm NN's reference back end, and prints
// its output and its heap's growth. The cases are the names in `cases.contains` below.
#include <malloc.h>

#include <armnn/Descriptors.hpp>
#include <armnn/INetwork.hpp>
#include <armnn/IRuntime.hpp>
#include <cstdio>
#include <fstream>
#include <set>
#include <thread>

namespace {

using Shape = armnn::TensorShape;
using Layer = armnn::IConnectableLayer*;

std::set<std::string> cases;

armnn::TensorInfo floats(const Shape& shape) { return {shape, armnn::DataType::Float32}; }

const std::vector<float>& numbers() {
  static const std::vector<float> all = [] {
    std::vector<float> made(4096);
    for (size_t index = 0; index < made.size(); ++index)
      made[index] = static_cast<float>(index * 7919 % 101) / 200 - 0.25F;
    return made;
  }();
  return all;
}

armnn::ConstTensor constant(const Shape& shape) { return {floats(shape), numbers().data()}; }

Layer join(Layer layer, std::initializer_list<Layer> sources, const armnn::TensorInfo& output) {
  for (unsigned slot = 0; Layer source : sources)
    source->GetOutputSlot(0).Connect(layer->GetInputSlot(slot++));
  layer->GetOutputSlot(0).SetTensorInfo(output);
  return layer;
}

template <typename Window>
Window window(unsigned stride) {
  Window made;
  made.m_StrideX = made.m_StrideY = stride;
  made.m_PadTop = made.m_PadLeft = made.m_PadBottom = made.m_PadRight = 1;
  made.m_DataLayout = armnn::DataLayout::NHWC;
  return made;
}

// Two layers have one name, and one has none.
Layer add_body(armnn::INetwork& net, Layer input, unsigned width) {
  const armnn::TensorInfo inner = floats({1, 4, 4, width});
  const armnn::Optional<armnn::ConstTensor> bias(constant({width}));
  const armnn::EmptyOptional none;
  auto first = window<armnn::Convolution2dDescriptor>(2);
  first.m_BiasEnabled = true;
  first.m_PadTop = first.m_PadLeft = 0;
  armnn::ActivationDescriptor relu;
  relu.m_Function = armnn::ActivationFunction::ReLu;

  Layer stem = join(net.AddConvolution2dLayer(first, constant({width, 3, 3, 3}), bias, "stem"),
                    {input}, inner);
  Layer x = join(net.AddActivationLayer(relu, "relu"), {stem}, inner);
  x = join(net.AddDepthwiseConvolution2dLayer(window<armnn::DepthwiseConvolution2dDescriptor>(1),
                                              constant({1, width, 3, 3}), none, "depthwise"),
           {x}, inner);
  x = join(net.AddConvolution2dLayer(window<armnn::Convolution2dDescriptor>(1),
                                     constant({width, 3, 3, width}), none, "conv"),
           {x}, inner);
  x = join(net.AddActivationLayer(relu, "relu"), {x}, inner);
  x = join(net.AddAdditionLayer(), {x, stem}, inner);
  if (cases.contains("quantize")) {
    x = join(net.AddQuantizeLayer("quantize"), {x},
             {inner.GetShape(), armnn::DataType::QAsymmU8, 0.02F, 128});
    x = join(net.AddDequantizeLayer("dequantize"), {x}, inner);
  }
  const Shape flat{1, 16 * width};
  x = join(net.AddReshapeLayer(armnn::ReshapeDescriptor(flat), "flatten"), {x}, floats(flat));
  x = join(net.AddFullyConnectedLayer({}, constant({16 * width, 10}), none, "classes"), {x},
           floats({1, 10}));
  return join(net.AddSoftmaxLayer({}, "softmax"), {x}, floats({1, 10}));
}

armnn::NetworkId load(armnn::IRuntime& runtime, unsigned width) {
  const armnn::INetworkPtr net = armnn::INetwork::Create();
  Layer last =
      add_body(*net, join(net->AddInputLayer(0, "image"), {}, floats({1, 8, 8, 3})), width);
  last->GetOutputSlot(0).Connect(net->AddOutputLayer(0, "scores")->GetInputSlot(0));
  armnn::NetworkId id = 0;
  std::string error;
  const bool imports = cases.contains("import");
  runtime.LoadNetwork(id, armnn::Optimize(*net, {armnn::Compute::CpuRef}, runtime.GetDeviceSpec()),
                      error, armnn::INetworkProperties(imports, imports));
  return id;
}

std::vector<float> infer(armnn::IRuntime& runtime, armnn::NetworkId id, int binding = 0) {
  std::vector<float> scores(10);
  runtime.EnqueueWorkload(id, {{binding, constant({1, 8, 8, 3})}},
                          {{0, armnn::Tensor(floats({1, 10}), scores.data())}});
  return scores;
}

long heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<long>(heap.uordblks + heap.hblkhd);
}

}  // namespace

int main(int count, char** words) {
  cases.insert(words + 2, words + count);
  const armnn::IRuntimePtr runtime = armnn::IRuntime::Create({});
  armnn::NetworkId id = load(*runtime, 4);
  runtime->GetProfiler(id)->EnableProfiling(cases.contains("profile"));
  std::vector<float> scores = infer(*runtime, id);

  if (cases.contains("throw")) {
    try {
      infer(*runtime, id, 7);
      return 1;
    } catch (const armnn::InvalidArgumentException& error) {
      static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
    }
  }
  if (cases.contains("second")) std::thread([&] { infer(*runtime, load(*runtime, 8)); }).join();
  if (cases.contains("reload")) {
    runtime->UnloadNetwork(id);
    id = load(*runtime, 4);
  }

  const long before = heap_bytes();
  for (int left = std::stoi(words[1]) - 1; left > 0; --left) scores = infer(*runtime, id);
  std::printf(R"({"growth": %ld, "output": [)", heap_bytes() - before);
  for (const float& score : scores)
    std::printf("%s%.9g", &score == scores.data() ? "" : ",", score);
  std::printf("]}\n");

  std::ofstream file("profile.json");
  runtime->GetProfiler(id)->Print(file);
  // Or its destructor would print the profile again.
  runtime->GetProfiler(id)->EnableProfiling(false);
}
