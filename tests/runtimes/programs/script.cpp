// script MODEL INFERENCES: runs a TorchScript image model through libtorch. It prints a digest.
#include <ATen/ops/ones.h>
#include <torch/csrc/jit/serialization/import.h>

#include <iostream>

int main(int /*argc*/, char** argv) {
  torch::jit::Module model = torch::jit::load(argv[1]);
  const c10::InferenceMode inference;
  at::Tensor scores;
  for (int left = std::stoi(argv[2]); left > 0; --left)
    scores = model.forward({at::ones({1, 3, 224, 224})}).toTensor();
  const std::string_view bytes(static_cast<const char*>(scores.data_ptr()), scores.nbytes());
  std::cout << R"({"output": )" << std::hash<std::string_view>()(bytes) << "}\n";
}
