// embed MODEL INFERENCES [THREADS]: all-MiniLM-L6-v2 through ONNX Runtime's C++ API. It prints a
// digest.
#include <onnxruntime_cxx_api.h>

#include <iostream>
#include <numeric>

int main(int argc, char** argv) {
  const Ort::Env environment;
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(argc > 3 ? std::stoi(argv[3]) : 2);
  Ort::Session session(environment, argv[1], options);

  constexpr std::array<int64_t, 2> kShape{1, 128};
  std::array<std::array<int64_t, kShape[1]>, 3> values{};
  std::iota(values[0].begin(), values[0].end(), 2000);
  values[1].fill(1);
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  std::vector<Ort::Value> inputs;
  inputs.reserve(values.size());
  for (auto& each : values)
    inputs.push_back(
        Ort::Value::CreateTensor(memory, each.data(), each.size(), kShape.data(), kShape.size()));
  const std::array names{"input_ids", "attention_mask", "token_type_ids", "last_hidden_state"};

  size_t digest = 0;
  for (int left = std::stoi(argv[2]); left > 0; --left) {
    const Ort::RunOptions run = left % 2 ? Ort::RunOptions() : Ort::RunOptions(nullptr);
    const auto output = session.Run(run, names.data(), inputs.data(), inputs.size(), &names[3], 1);
    digest = digest * 31 + std::hash<std::string_view>()(
                               {output[0].GetTensorData<char>(), output[0].GetTensorSizeInBytes()});
  }
  std::cout << R"({"output": )" << digest << "}\n";
}
