// The member functions of CTranslate2 that the adapter marks.
#pragma once

#include <array>
#include <cstdint>

namespace opstat::adapters::ctranslate2 {

enum class Kind : uint8_t {
  kEncoder,  // a layer whose call is an inference
  kDecoder,  // the same; its first argument holds the tokens
  kLayer,    // its constructor takes a model and a path
  kKernel,
  kProduct,  // a kernel that multiplies its first two arguments
  kSearch,   // a part of choosing the next token
};

// All of its overloads are hooked. Each must take at most 20 integers, pointers and references, and
// 4 floating-point numbers. Its result must be void or an integer, which its name does not tell.
struct Function {
  Kind kind;
  const char* space;  // inside namespace ctranslate2
  const char* type;
  const char* method = "";  // or else operator()
};

constexpr Function layer(const char* type) { return {Kind::kLayer, "layers", type}; }
constexpr Function kernel(const char* type) { return {Kind::kKernel, "ops", type}; }

inline constexpr std::array kFunctions{
    Function{Kind::kEncoder, "layers", "WhisperEncoder"},
    Function{Kind::kEncoder, "layers", "TransformerEncoder"},
    Function{Kind::kDecoder, "layers", "TransformerDecoder", "decode"},
    layer("Conv1D"),
    layer("Dense"),
    layer("Embeddings"),
    layer("FeedForwardNetwork"),
    layer("LayerNorm"),
    layer("MultiHeadAttention"),
    layer("TransformerDecoderLayer"),
    layer("TransformerEncoderLayer"),
    Function{Kind::kProduct, "ops", "Gemm"},
    Function{Kind::kProduct, "ops", "MatMul"},
    kernel("Add"),
    kernel("BiasAdd"),
    kernel("Concat"),
    kernel("Conv1D"),
    kernel("Dequantize"),
    kernel("FusedAttention"),
    kernel("GELU"),
    kernel("Gather"),
    kernel("LayerNorm"),
    kernel("Mul"),
    kernel("Quantize"),
    kernel("RMSNorm"),
    kernel("ReLU"),
    kernel("Rotary"),
    kernel("Slide"),
    kernel("SoftMax"),
    kernel("Split"),
    kernel("Swish"),
    kernel("Tile"),
    kernel("TopK"),
    kernel("Transpose"),
    Function{Kind::kSearch, "", "Sampler"},
    Function{Kind::kSearch, "layers", "Decoder", "update_state"},
    Function{Kind::kSearch, "models", "ApplyTimestampRules", "apply"},
};

}  // namespace opstat::adapters::ctranslate2
