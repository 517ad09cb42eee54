// A convolutional network on oneDNN with seeded weights, and each layer marked for opstat.
#pragma once

#include <opstat/opstat.h>
#include <dnnl.hpp>

#include <random>
#include <string>
#include <unordered_map>
#include <vector>

using Tensor = dnnl::memory;

struct Convolution {
  int64_t channels = 0;
  int64_t kernel = 3;
  int64_t stride = 1;
  bool relu = true;
  Tensor add_to{};  // the residual, which the result replaces
};

class Network {
 public:
  // Each of these appends a layer, and returns its output.
  Tensor input(int64_t side);
  Tensor convolve(const std::string& name, const Tensor& from, const Convolution& convolution);
  Tensor max_pool(const std::string& name, const Tensor& from);
  Tensor average_pool(const std::string& name, const Tensor& from);
  Tensor fully_connect(const std::string& name, const Tensor& from, int64_t outputs);

  // The layers appended from here on run inside an op of this name, or "" for none.
  void enter_stage(const std::string& name);

  void infer();

 private:
  struct Layer {
    opstat_op op = 0;
    dnnl::primitive primitive;
    std::unordered_map<int, Tensor> arguments;
  };
  struct Stage {
    opstat_op op = 0;
    std::vector<Layer> layers;
  };

  Tensor random_tensor(const Tensor::desc& layout, float spread);
  Tensor pool(const std::string& name, const Tensor& from, dnnl::algorithm kind, int64_t kernel,
              int64_t stride, int64_t padding);
  opstat_op append(const std::string& name, const char* type, uint64_t flops, Layer layer);

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::mt19937 random_{18};  // every run has the same weights
  std::vector<Stage> stages_{1};
};
