// ResNet-18 on oneDNN, annotated for opstat:  opstat run -- resnet [INFERENCES [SIDE]]
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "network.h"

namespace {

Tensor add_block(Network& network, const std::string& name, const Tensor& from, int64_t channels,
                 int64_t stride) {
  const Tensor middle = network.convolve(name + ".conv1", from, {channels, 3, stride});
  const Tensor residual =
      stride == 1 ? from
                  : network.convolve(name + ".downsample", from, {channels, 1, stride, false});
  return network.convolve(name + ".conv2", middle, {channels, 3, 1, true, residual});
}

Tensor build_resnet18(Network& network, int64_t side) {
  Tensor x = network.convolve("conv1", network.input(side), {64, 7, 2});
  x = network.max_pool("maxpool", x);
  for (int stage = 1; stage <= 4; ++stage) {
    const std::string name = "layer" + std::to_string(stage);
    network.enter_stage(name);
    x = add_block(network, name + ".0", x, 32 << stage, stage == 1 ? 1 : 2);
    x = add_block(network, name + ".1", x, 32 << stage, 1);
  }
  network.enter_stage("");
  return network.fully_connect("fc", network.average_pool("avgpool", x), 1000);
}

// Returns 0 for anything but a positive number.
long positive(const char* text) {
  char* end = nullptr;
  const long number = std::strtol(text, &end, 10);
  return *end == '\0' && number > 0 ? number : 0;
}

}  // namespace

int main(int argc, char** argv) {
  const long inferences = argc > 1 ? positive(argv[1]) : 21;
  const long side = argc > 2 ? positive(argv[2]) : 224;
  if (argc > 3 || inferences == 0 || side == 0 || side > 4096) {
    static_cast<void>(std::fputs(
        "Usage: resnet [INFERENCES (21) [SIDE of the image (224, at most 4096)]]\n", stderr));
    return 2;
  }
  Network network;
  const Tensor output = build_resnet18(network, side);
  for (long i = 0; i < inferences; ++i) network.infer();

  const auto* scores = static_cast<const float*>(output.get_data_handle());
  const float* best = std::max_element(scores, scores + 1000);
  std::printf("%ld inferences; the best class is %td, with a score of %.3f\n", inferences,
              best - scores, static_cast<double>(*best));
}
